"""Closed classes of English words. They tell a sentence from a name, whatever it is about."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


NEGATIONS = _words("not never cannot don't doesn't shouldn't mustn't won't can't nor neither")
# Verbs that forbid without a "not".
STOPPING = _words("avoid stop hold withhold discontinue cease omit suspend")
AUXILIARIES = _words(
    "is are was were be been has have had do does did must should shall will would can could"
)
_PRONOUNS = _words("you your we our he she his her they their it this that these those")
_DETERMINERS = _words("the all any every only nothing")
_LINKS = _words(
    "a an and or but if unless until because than as at by for from in into of on to with without "
    "after before while when no"
)

# Names and codes are strings of nouns and links. It takes one of these to say something.
SENTENCE_WORDS = NEGATIONS | AUXILIARIES | _PRONOUNS | _DETERMINERS | {"please", "instead"}
# A line that ends in one of these goes on.
UNFINISHED = NEGATIONS | AUXILIARIES | (_LINKS - {"no"}) | {"the", "any", "every", "your", "their", "his"}
# A phrase that begins with one of these qualifies what came before, and names nothing itself.
QUALIFYING = (_LINKS - {"a", "an", "no"}) | _words("against due during given over per prior since within")
OPENERS = SENTENCE_WORDS | _LINKS

# A sentence with one of these takes part of its meaning from the sentence before.
POINTING = _words(
    "it its this these those them such same former latter both either neither instead then so otherwise "
    "above double triple"
)
# A sentence that ends in one of these announces the next.
ANNOUNCING = _words("follows following below this next")

CONDITIONS = _words("if unless until whether when whenever once provided assuming suppose otherwise except")
JOINING = _words("and but so while whereas although though because")
# The verbs with which a record states a finding.
REPORTING = _words(
    "shows show showed reveals reveal revealed demonstrates demonstrated presents presented comes came "
    "reports reported denies denied complains takes appears remains measures"
)

# What follows these is never a new sentence.
TITLES = _words("dr drs mr mrs prof vs cf e.g i.e approx fig")
ABBREVIATIONS = TITLES | _words(
    "pt pts yr yrs mo mos wk wks hr hrs min mins sec mg mcg ml oz lb lbs tab tabs cap caps inj susp sol "
    "no nos etc inc incl excl dept hosp admin appt avg max temp resp abd ext neg pos prev prn bid tid qid "
    "www sig disp spp subsp var vol wt ht hx dx rx tx sx fx st ms jr sr rt lt bilat esp est ref cont meds "
    "jan feb mar apr jun jul aug sep sept oct nov dec"
)

# An order that has no subject begins with one of these.
INSTRUCTING = STOPPING | _words("start continue review consider take give use refer arrange")
# With a capital, these begin a sentence and never a name.
FIRST_WORDS = OPENERS | INSTRUCTING | _words("pt patient nil also advised")
