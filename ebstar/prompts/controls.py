"""From a list of terms to binding prompts with matched controls."""

import logging
import random
from collections.abc import Callable, Iterator, Sequence
from functools import cache

from ebstar.prompts.records import Prompt, PromptSet, Term
from ebstar.prompts.term_lists import clean_terms

logger = logging.getLogger(__name__)

# No article and no subject matter, so that any noun phrase fits. A space on each side keeps the phrase's
# tokens the same in every carrier.
CARRIERS = (
    "The next section is about {} and why it matters",
    "Yesterday we talked for an hour about {} and then went home",
    "Here is what I have learned about {} so far",
    "She asked me to explain {} in a few words",
    "Many people have never heard of {} before",
)
JUNK_PER_TERM = 3
_TRIES = 50
# Everyday and rare words, so that most token counts can be met without inventing one.
_WORDS = """
    ago elk fig hen oak owl rug tin arm cup egg hat jam mud pie toe barn calm coal desk fork goat jury lamb
    moon nest rope salt tent wool apple bench candy cliff eagle flour honey lemon piano sheep towel uncle
    autumn barrel butter carpet cousin eleven forest hammer ladder monkey pepper rabbit saddle velvet blanket
    chicken curtain evening kitchen leather seventh thunder village whistle elephant mountain sandwich
    umbrella afternoon chocolate furniture newspaper acorn anvil badger beetle bonnet cactus chisel dinghy
    ferret gravy hammock igloo jigsaw kayak lentil mitten nutmeg otter parsnip quiver radish sequin thimble
    turnip walrus yodel almanac bagpipe cardigan dumpling gazebo haddock lanyard marmot ostrich pelican
    toboggan ukulele aardvark accordion armadillo artichoke candelabra cantaloupe chinchilla dandelion
    flamingo gooseberry harpsichord hippopotamus kumquat marzipan orangutan periwinkle pomegranate rutabaga
    sarsaparilla tambourine wheelbarrow xylophone chrysanthemum didgeridoo glockenspiel pumpernickel
""".split()  # noqa: SIM905


def from_terms(
    terms: Sequence[str],
    *,
    count_tokens: Callable[[str], int] | None = None,
    name: str = "terms",
    seed: int = 0,
) -> PromptSet:
    """Binding prompts for each term (control group `real`) and for its controls, in the same sentences.

    The controls are the term with its words `reversed`, and three `matched_junk` phrases of unrelated words,
    each with as many tokens as the word that it replaces. `count_tokens(" " + phrase)` counts a phrase's
    tokens; without it, words are matched in letters instead.

    >>> sorted({prompt.control_group for prompt in from_terms(["gradient descent"]).prompts})
    ['matched_junk', 'real', 'reversed']
    """
    real = clean_terms(terms)
    size = cache(lambda phrase: count_tokens(f" {phrase}") if count_tokens else len(phrase))
    taken = {term.lower() for term in real}
    prompts: list[Prompt] = []
    for term in real:
        prompts += _in_carriers(term, "real", None)
        if count_tokens and size(term) < 2:
            logger.warning("%r is one token, so it has no EB* and gets no controls.", term)
            continue
        backwards = " ".join(reversed(term.split()))
        if backwards.lower() not in taken:
            taken.add(backwards.lower())
            prompts += _in_carriers(backwards, "reversed", term)
        # Seeded by the term, so that adding a term to the list leaves the others' controls alone.
        junk = _junk(term, size, random.Random(f"{seed} {term}"), taken)
        if len(junk) < JUNK_PER_TERM:
            logger.warning("Found %d of %d junk phrases as long as %r.", len(junk), JUNK_PER_TERM, term)
        for phrase in junk:
            prompts += _in_carriers(phrase, "matched_junk", term)
    return PromptSet(name, tuple(prompts), {prompt.term: Term(term=prompt.term) for prompt in prompts})


def _in_carriers(phrase: str, group: str, source: str | None) -> Iterator[Prompt]:
    for number, carrier in enumerate(CARRIERS, start=1):
        start = carrier.index("{}")
        yield Prompt(
            term=phrase,
            prompt_id=f"bind_{number:03}",
            task="binding",
            template=carrier.format(phrase),
            span=(start, start + len(phrase)),  # the carrier may hold the phrase's words too
            control_group=group,
            source_term=source,
        )


def _junk(term: str, size: Callable[[str], int], rng: random.Random, taken: set[str]) -> list[str]:
    """Phrases of the term's size that share no word with it. They are added to `taken`."""
    found: list[str] = []
    for attempt in range(_TRIES):
        # A long list of terms can use up the real words.
        invent = attempt >= _TRIES // 2
        words = [_word_like(word, size, rng, invent=invent) for word in term.split()]
        phrase, lower = " ".join(words), {word.lower() for word in words}
        fresh = len(lower) == len(words) and lower.isdisjoint(term.lower().split())
        if fresh and phrase.lower() not in taken and size(phrase) == size(term):
            taken.add(phrase.lower())
            found.append(phrase)
        if len(found) == JUNK_PER_TERM:
            break
    return found


def _word_like(model: str, size: Callable[[str], int], rng: random.Random, *, invent: bool) -> str:
    """A word of the same size and initial case: a real one if there is one, or else an invented one."""
    case = str.capitalize if model[0].isupper() else str
    real = [word for word in map(case, _WORDS) if size(word) == size(model)]
    if real and not invent:
        return rng.choice(real)
    word = ""
    for _ in range(40 * size(model)):
        longer = case(word + rng.choice("aeiou" if len(word) % 2 else "bdfgklmnprstvz"))
        if size(longer) == size(model):
            return longer
        if size(longer) < size(model):
            word = longer
    return word or model
