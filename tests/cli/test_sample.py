from locations import DATA

import legacy_nn

MODEL = DATA / "text" / "char-rnn.lstm.t7"


def test_a_file_gets_the_exact_bytes(command, tmp_path):
    command("sample", MODEL, "--start-text", "é", "--length", 30, "--temperature", 2, "--seed", 3, "-o", "text.txt")
    expected = legacy_nn.sample(MODEL, "é", length=30, temperature=2, seed=3)
    assert (tmp_path / "text.txt").read_bytes() == expected.encode("utf-8", "surrogateescape")


def test_printing_escapes_only_what_could_drive_a_terminal(command, stored):
    checkpoint = legacy_nn.load(MODEL)
    checkpoint["vocab"]["\x1b"] = checkpoint["vocab"].pop("b")
    printed = command("sample", stored(checkpoint), "--start", "a\té\n\x1b\udca9", "--length", 0)
    assert printed == "a\té\n\\x1b\\xa9\n"
