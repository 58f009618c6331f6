"""Finding the number that a text gives as its answer."""

import re
from fractions import Fraction

_NUMBER = re.compile(
    r"""
    (?:(?<![\w)\-])(?P<minus>[-\u2212])[$€£¥₹]?)?
    (?<![0-9A-Za-z_])(?<![0-9][.])
    (?:
        (?<!/)(?P<top>[0-9]{1,9})/(?P<bottom>[1-9][0-9]{0,8})(?![0-9/]|[.,][0-9])
      | (?P<english>[1-9][0-9]{0,2}(?:[,'\u2019\u00a0\u2009\u202f][0-9]{3}){1,30}(?:\.[0-9]{1,99})?
            | [1-9][0-9]?(?:,[0-9]{2}){1,9},[0-9]{3}(?:\.[0-9]{1,99})?)(?![0-9]|,[0-9])
      | (?P<continental>[1-9][0-9]{0,2}(?:[.\u00a0\u2009\u202f][0-9]{3}){1,30},[0-9]{1,99}
            | [1-9][0-9]{0,2}(?:\.[0-9]{3}){2,30}
            | (?<![0-9],)[0-9]{1,99},[0-9]{1,2})(?![0-9]|[.,][0-9])
      | (?P<plain>(?:[0-9]{1,99}(?:\.[0-9]{1,99})?|(?<!\.)\.[0-9]{1,99})(?:[eE][-+]?[0-9]{1,3})?)
        (?![0-9])
    )
    """,
    re.VERBOSE,
)
_MARKER = re.compile(
    r"\\boxed\{|^####(?= *[-$]*[0-9][0-9,.]* *$)|\banswer\b[ *_]*(?:is\b[ *_]*:?|[:=])\s*",
    re.IGNORECASE | re.MULTILINE,
)


def answer_in(text: str) -> Fraction | None:
    """The number that is marked as the answer, or else the last one."""
    text = text.replace("{,}", ",")  # LaTeX's thousands separator
    for marker in reversed(list(_MARKER.finditer(text))):
        sentence = re.split(r"[.!?]\s|\n|\}", text[marker.end() : marker.end() + 500])[0]
        # In "the answer is 6 * 7 = 42" it follows the sum; in "is 42 (6 * 7)" it comes first.
        worked = re.match(r"[-+*/x\u00d7\u00f7^()$€£%.,0-9\s=]*=", sentence)
        if found := _NUMBER.search(sentence, worked.end() if worked else 0):
            return _value(found)
    numbers = list(_NUMBER.finditer(text))
    return _value(numbers[-1]) if numbers else None


def _value(found: re.Match[str]) -> Fraction:
    if found["top"]:
        value = Fraction(int(found["top"]), int(found["bottom"]))
    elif found["continental"]:
        value = Fraction(re.sub(r"[^0-9,]", "", found["continental"]).replace(",", "."))
    else:
        value = Fraction(found["plain"] or re.sub(r"[^0-9.]", "", found["english"]))
    return -value if found["minus"] else value
