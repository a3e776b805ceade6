"""A store that has one person, Quillon, in every place where a person can be."""

import shutil

import numpy as np
import sharing_support as support
import soundfile
from sharing_support import CORPUS

NAME = "Quillon"
VISITS = ("tuesdayvisit", "fridayvisit")


def write(path, *lines):
    path.write_text("".join(f"{line}\n" for line in lines), "utf-8")
    return path


def noise(path, seed, seconds=4):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, np.random.default_rng(seed).normal(0, 0.05, 16000 * seconds), 16000)
    return path


def clip(speaker, visit=VISITS[0]):
    return f"{speaker}/{visit}/utterance.wav"


def values(store, sql):
    return store.sql(sql)[0].to_pylist()


def turn(file_id, who, start, seconds=3):
    return f"SPEAKER {file_id} 1 {start} {seconds} <NA> <NA> {who} <NA> <NA>"


def everywhere(folder):
    store = support.copy_of(support.rich(folder), folder / "everywhere.duckdb")
    audio = folder / CORPUS

    # The same audio in two more corpora, a call that is named after her, and a mention.
    shutil.copy(audio / clip(NAME), noise(folder / "copies/first.wav", 0))
    for seed, name in enumerate(("second", "third", f"{NAME}-calls-Bertram"), 1):
        noise(folder / f"copies/{name}.wav", seed)
    rows = [
        "path,speaker,start,end,partner",
        f"first.wav,{NAME},0,4,nobody",
        f"second.wav,Bertram,0,4,{NAME}",
        "third.wav,Cordelia,0,4,Bertram",
        f"{NAME}-calls-Bertram.wav,{NAME},0,2,Bertram",
        f"{NAME}-calls-Bertram.wav,Bertram,2,4,{NAME}",
    ]
    store.ingest(write(folder / "copies/copies.csv", *rows))
    store.ingest(write(folder / "copies/aliases.csv", "path,speaker", "first.wav,Pseudonymia"))

    for number in range(3):
        noise(folder / f"meetings/boardmeeting{number}.wav", 10 + number, 12)
    store.meetings(folder / "meetings", reference="truth", name="board", labels="per-recording")
    lines = [turn(f"{NAME}_interview", NAME, 0), turn(f"{NAME}_interview", "Oxblood", 4)]
    store.ingest(write(folder / f"{NAME}.rttm", *lines), as_="rttm")

    store.fix_confirm(clip("Oxblood"), corpus=CORPUS, note=f"Not {NAME.lower()}, I listened.")
    store.fix_exclude(clip(NAME, VISITS[1]), corpus=CORPUS)
    store.fix_undo()
    store.fix_confirm(speakers=[NAME, "Umberto"], corpus=CORPUS)
    store.enroll("Chairwoman", audio / clip(NAME, VISITS[1]), model="mfcc", seconds=1)
    store.enroll("Oxblood", audio / clip("Oxblood"), model="mfcc", seconds=1)

    ids = [f"{who}_take{n}" for who in (NAME, "Vesper", "Wystan") for n in range(2)]
    matrix = np.random.default_rng(2).normal(size=(6, 8)).astype(np.float32)
    speakers = [each.split("_")[0] for each in ids]
    store.ingest(matrix, as_="embeddings", name="outside", corpus="bare", ids=ids)
    store.ingest(matrix[2:], as_="embeddings", name="outside", ids=ids[2:], utt2spk=speakers[2:])

    enrolled, strangers = support.SPEAKERS[:6], support.SPEAKERS[6:]
    write(folder / "gallery.txt", *(f"{clip(who)} {who}" for who in enrolled))
    probes = {clip(who, VISITS[1]): who for who in enrolled + strangers}
    write(folder / "probes.txt", *(f"{key} {who}" for key, who in probes.items()))
    lines = [
        f"{k} {who} {(n + 3 * m) % 7}.5"
        for n, k in enumerate(probes)
        for m, who in enumerate(enrolled[:3])
    ]
    write(folder / "ranked.txt", *lines)
    write(folder / "best.txt", *lines[::3])
    search(store, folder, "ranked.txt", "best.txt")

    store.sql(
        f"""
        create table my_vectors as select vector from embeddings where model = 'mfcc';
        create table my_windows as select window_id from windows;
        create table my_notes as select * from (
            values ('{NAME}', 'left us'), ('Oxblood', 'sits beside {NAME}')
        ) as t(who, remark)
        """,
        write=True,
    )
    return store


def search(store, folder, *results):
    return store.evaluate_open_set(
        gallery=folder / "gallery.txt",
        probe_list=folder / "probes.txt",
        results=[str(folder / each) for each in results],
        corpus=CORPUS,
    )


def traces(store):
    """Her name and label, and a piece of each of her vectors, as bytes."""
    clean = f"select window_id from windows where segment like '{NAME}%'"
    twins = f"select window_id from degraded_windows where clean_id in ({clean})"
    vectors = support.vector_bytes(store, f"window_id in ({clean} union {twins})")
    enrolled = values(store, "select vector from enrolments where speaker <> 'Oxblood'")
    vectors += [np.array(each[1:5], np.float32).tobytes() for each in enrolled]
    words = (NAME, NAME.lower(), "Pseudonymia", "first.wav", "lostrecording")
    return [word.encode() for word in words] + vectors


def found_in(folder, pieces):
    files = [file for file in folder.rglob("*") if file.is_file()]
    content = b"".join(file.read_bytes() + str(file).encode() for file in files)
    return [piece for piece in pieces if piece in content]
