"""Cases for --anonymize in reports."""

from command_cases import Case

CASES = [
    Case("report leave-one-out --anonymize", "This is anonymized"),
    Case("diff leave-one-out leave-one-out --anonymize", "The flips are left out"),
    Case(
        "gate ltas --against mfcc --corpus calls --seconds 2 --margin 99% --anonymize",
        r"On corpus.?-\w{8}, by",
    ),
]
