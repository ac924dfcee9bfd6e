import pytest

from drift_watch.core.decoding import decode
from drift_watch.core.errors import DriftWatchError

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
WORDS = ["é", "€5", "ü", "“a”", "ÄÖÜß", "ÉÈ", "°C", "…", "São Paulo"]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_short_texts_keep_their_characters(read, encoding):
    for word in WORDS:
        for text in (f"x: {word}\n", f"select '{word}' as a", f'{{"a":"{word}"}}', f"{word}: 10"):
            assert decode(text.encode(encoding), "short") == text
    content = "n,word\n" + "".join(f"1,{word}\n" for word in WORDS)
    assert [row["word"] for row in read(content.encode(encoding))] == WORDS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "cp1252"])
def test_the_only_accent_may_come_anywhere_in_a_large_file(read, monkeypatch, encoding):
    monkeypatch.setattr("drift_watch.warehouse.files.text._CHUNK", 64)
    for length in range(115, 120):  # across the end of a chunk
        rows = read(f"n,word\n1,{'a' * length}€é\n".encode(encoding))
        assert rows == [{"n": 1, "word": "a" * length + "€é"}]


def test_another_encoding_is_given_by_name(read):
    content, notices = "n,city\n1,Москва\n".encode("cp1251"), []
    assert read(content, encoding="cp1251") == [{"n": 1, "city": "Москва"}]
    read(content, notices=notices)
    assert "read as Windows-1252. If that is wrong, give --encoding" in notices[0]
    with pytest.raises(DriftWatchError, match="no encoding 'klingon'"):
        read(content, encoding="klingon")


def test_a_second_encoding_late_in_the_file_is_refused(read, monkeypatch):
    monkeypatch.setattr("drift_watch.warehouse.files.text._CHUNK", 64)
    rows = "1,Zürich\n" + "2,Bern\n" * 30
    for first, second in (("utf-8", "cp1252"), ("cp1252", "utf-8")):
        with pytest.raises(DriftWatchError, match="--encoding"):
            read(f"n,city\n{rows}".encode(first) + rows.encode(second))


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("heading", ["Наименование", "一月"])
def test_unmarked_utf_16_may_start_in_any_script(read, encoding, heading):
    assert read(f"{heading},n\nabc,1\n".encode(encoding)) == [{heading: "abc", "n": 1}]


def test_a_euro_sign_may_come_long_after_the_first_accent(read, monkeypatch):
    monkeypatch.setattr("drift_watch.warehouse.files.text._CHUNK", 64)
    rows = read(("n,word\n1,café\n" + "2,tea\n" * 40 + "3,5 €\n").encode("cp1252"))
    assert (rows[0]["word"], rows[-1]["word"]) == ("café", "5 €")


def test_bytes_that_are_no_text_are_refused_by_name():
    with pytest.raises(DriftWatchError, match="logo: this is not text"):
        decode(bytes(range(256)), "logo")


def test_unmarked_utf_16_with_hardly_any_ascii_asks_for_its_encoding(read):
    content = ("n,word\n" + f"1,{'東京' * 400}\n" * 50).encode("utf-16-le")
    with pytest.raises(DriftWatchError, match="--encoding"):
        read(content)
    assert read(content, encoding="utf-16-le")[0] == {"n": 1, "word": "東京" * 400}


def test_one_nul_does_not_make_a_file_utf_16(read):
    assert [row["id"] for row in read(b"id,n\n1,a\0\n2,bb\n3,cc\n4,d\n")] == [1, 2, 3, 4]


@pytest.mark.parametrize("city", ["Москва", "Gdańsk", "東京"])
def test_utf_8_in_any_script_is_not_garbled_for_one_bad_byte(read, city):
    with pytest.raises(DriftWatchError, match="--encoding"):
        read(f"n,city\n1,{city}\n".encode() + "2,Zürich\n".encode("cp1252"))


def test_letters_beside_quotes_are_not_taken_for_utf_8(read):
    words = "„groß“ «\xa0café\xa0»"
    assert read(f"n,words\n1,{words}\n".encode("cp1252")) == [{"n": 1, "words": words}]
