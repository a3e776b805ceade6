"""Cases for gate and metrics. With so few speakers, only a wide margin passes."""

from command_cases import Case, rows
from command_files import save

WIDE = "gate ltas --against mfcc --corpus calls --seconds 2 --margin 99%"
TRIALS = "gate theirs --against mfcc --trials pairs"
CHECKS = "select coalesce(value, condition, 'all') from internal.gate_checks order by position"


def six_recordings(request):
    for name, end in {"right": 10, "short": 9, "shorter": 8}.items():
        save(f"{name}.rttm", [f"SPEAKER r{n} 1 0 {end} <NA> <NA> a <NA> <NA>" for n in range(6)])
    save("six.uem", [f"r{n} 1 0 10" for n in range(6)])


TURNS = " && ".join(f"ingest {name}.rttm --as rttm" for name in ("right", "short", "shorter"))

CASES = [
    Case(f"{WIDE} --metric mean_dir --format markdown", r"\A# Gate: pass\n"),
    Case(f"{WIDE} --metric dir --far 20% --enroll 2 --format text", r"(?s)ments:\s2.*of\s20%"),
    Case(
        f"{WIDE} --group language=en --condition telephone",
        rows("all", "en", "en", "telephone"),
        CHECKS,
    ),
    Case(f"{WIDE} --gallery-size 4 --name mine -o out.md", "4 speakers. Run mine", "<out.md"),
    Case(f"{WIDE} --where \"language = 'en'\" -o out.txt", r"pass .* 8\n", "<out.txt"),
    Case(f"{WIDE} --backend s-norm --train others --language ko", "백엔드는 s-norm"),
    Case(f"{TRIALS} --metric eer --margin 50% -o out.json", '"outcome": "pass"', "<out.json"),
    Case(
        f"{TRIALS} --metric min_dcf --p-target 0.5 --margin 0.9 --format json", '"candidate": 0.0'
    ),
    Case(
        "gate short --against shorter --metric der --reference right --uem six --collar 0.5 "
        "--skip-overlap --margin 40%",
        r"pass +\| +5.56% \| +16.67%",
        given=f"{TURNS} && ingest six.uem --as uem",
        make=six_recordings,
    ),
    Case(
        f"{WIDE} --metric dir --far 20% --condition telephone",
        rows("true,true"),
        "select estimate = a.dir, other_estimate = b.dir from internal.gate_checks "
        "join robustness_results as a using (condition) join robustness_results as b "
        "using (condition, choice, rule) where choice = 'again' and rule = 'combined' "
        "and a.model = system and b.model = other",
    ),
    Case("metrics checked --model theirs", r'\n "eer": 0.0,\n'),
]
