"""Cases of identify, verify, rule and diarize with back ends and verification runs."""

from command_cases import DIARIZE, Case

NORMED = (
    "evaluate open-set --name new --corpus calls --models mfcc --seconds 2 --enroll 1 --far 60% "
    "--backend s-norm"
)
CLAIMS = (
    "evaluate verification --name new --trials pairs --system mfcc --calibrate --resamples 100 "
    "&& enroll alice alice.wav --run new --model mfcc --gallery whole"
)

CASES = [
    Case(
        "identify alice.wav --backend s-norm --no-promised",
        r"alice.wav +alice +alice(?s:.*)run new with mfcc\+s-norm, .* target FAR",
        given=NORMED,
    ),
    Case(
        "verify alice alice.wav bob.wav --gallery whole --system mfcc --backend cosine "
        "--no-promised",
        r"llr.*\n(?s:.*)alice.wav +accepted(?s:.*)bob.wav +rejected(?s:.*)"
        r"System mfcc of verification run new, for a target FAR of 1%",
        given=CLAIMS,
    ),
    Case(
        "rule new --system mfcc+calibrated --backend cosine --no-promised",
        r'(?s)"threshold": {\s+"llr": .*"weights": \[[\d.]+\],.*"test_vectors"',
        given=CLAIMS,
    ),
    Case(
        f"{DIARIZE} --speakers 2 --backend s-norm --no-promised",
        "(?s)> alice <.*> bob <.*> alice <.*> bob <",
        given=NORMED,
    ),
]
