# The worked example of `ebstar prompts new`. Model-written. `meaning` is the term's right answer, and a
# wrong one for the other terms.
- term: black hole
  meaning: a place whose gravity traps even light
  aliases: []
  keywords: [gravity, light, escape, horizon, mass, dense]
  contradictions: [planet]
  definition: A black hole is a region where gravity is so strong that light cannot escape. Its edge is the event horizon.
  paraphrase: A black hole pulls so hard that nothing gets out. Whatever crosses its edge is lost.
  wrong_term: A sand dune is a hill built by the wind. It creeps slowly across the desert.
- term: solar wind
  meaning: a stream of particles leaving the Sun
  aliases: []
  keywords: [particles, charged, sun, plasma, stream, protons]
  contradictions: [air]
  definition: The solar wind is a stream of charged particles from the Sun. This plasma is mostly protons and electrons.
  paraphrase: The solar wind is thin gas that our star blows outward. It travels far past the planets.
  wrong_term: A coral reef is a ridge built by tiny animals. It shelters many kinds of fish.
- term: red giant
  meaning: a swollen star that is late in its life
  aliases: [red giant star]
  keywords: [hydrogen, helium, core, expanded, luminous, cool]
  contradictions: [young]
  definition: A red giant is a luminous star that has used up the hydrogen in its core. Its outer layers have expanded and are cool.
  paraphrase: A red giant is an old star that has run short of fuel. It has swollen to many times its former size.
  wrong_term: A river delta is land formed from silt. It lies where a river meets the sea.
- term: lunar eclipse
  meaning: a passage of the Moon into Earth's shadow
  aliases: [eclipse of the Moon]
  keywords: [moon, earth, shadow, sun, umbra, blocks]
  contradictions: [comet]
  definition: A lunar eclipse happens when the Moon enters the shadow of the Earth. The Earth blocks the light of the Sun.
  paraphrase: A lunar eclipse happens when our planet keeps daylight from its satellite. The disc turns a dim copper colour.
  wrong_term: A hot spring is a pool warmed from below. Its water is often rich in minerals.
