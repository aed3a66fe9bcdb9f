"""Steps that turn numbers into words, work on those, and turn them back."""

from tests.differential.arithmetic import to_float
from tests.differential.graph import MICROSOFT_DOMAIN, ML_DOMAIN, Graph, Step, Value, require

WORDS = ["to be", "or", "not to be"]
KNOWN = [*WORDS, "to", "be", "not", "oror", "to beor", ""]


def spelled(g: Graph, x: Value) -> Value:
    require(x.exact and not x.is_empty and x.samples[0].size < 500)
    codes = g.op("CastLike", g.op("Reshape", g.op("Abs", x), g.ints([-1])), g.ints(0))
    return g.op(
        f"{ML_DOMAIN}.CategoryMapper",
        codes,
        cats_int64s=[0, 1, 2],
        cats_strings=WORDS,
        default_string="be",
    )


def text(g: Graph, x: Value) -> Value:
    words, kind = spelled(g, x), g.randrange(5)
    if kind == 0:
        return to_float(g, g.op("RegexFullMatch", words, pattern=g.pick("to.*", ".*[er]")))
    if kind == 1:
        words = g.op("StringConcat", words, g.constant(["or"], object))
    elif kind == 2:
        words = g.ops("StringSplit", 2, words, maxsplit=g.pick(None, 1))[0]
    elif kind == 3:
        words = g.op("StringNormalizer", words, is_case_sensitive=1, stopwords=["or"], locale="C")
    else:
        rules = {"mark": 0, "mincharnum": 1, "pad_value": "", "separators": [" "]}
        words = g.op(f"{MICROSOFT_DOMAIN}.Tokenizer", words, **rules)
    numbers = [float(number) for number in range(len(KNOWN))]
    return g.op(f"{ML_DOMAIN}.LabelEncoder", words, keys_strings=KNOWN, values_floats=numbers)


STEPS: tuple[Step, ...] = (text,)
