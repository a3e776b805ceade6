"""Windows for outside code, and turns in a table."""

from command_cases import Case, rows
from command_files import save


def _episodes(request):
    save("turns.csv", ["episode,start,end,speaker", "one,0,1,a", "one,1,2,b", "two,0,1,a"])


CASES = [
    Case("write windows -o out.csv --corpus others --seconds 4", r"\A(.*\n){113}\Z", "<out.csv"),
    Case(
        "write windows -o out.parquet --corpus others --seconds 1 --enroll 1 --probes 2",
        rows("24"),
        "select count(*) from planned_windows where seconds = 1",
    ),
    Case("write windows -o out.json --trials pairs", '"segment": "s12_2_12"', "<out.json"),
    Case(
        "write windows -o out.csv --corpus calls --seconds 2 --condition telephone --audio clips",
        r"clips/w\w{16}\.wav,,.*,telephone\n",
        "<out.csv",
    ),
    Case(
        "write embeddings mfcc --corpus calls --seconds 2 --conditions -o out.npz",
        "288 vectors .* corpus calls",
        "ingest out.npz --as embeddings",
    ),
    Case("ingest turns.csv --as rttm --column file=episode", "2 recordings", make=_episodes),
]
