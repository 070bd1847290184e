import json

import numpy as np
import pytest

from headrace.core import ConfigError, HeadraceError, Pipeline
from headrace.core.embedding import EmbeddingModel
from headrace.core.embedding_files import ModelFiles
from tests.support.model_api import ModelApi, Raw

EXAMPLE = "This is an example sentence"
# What Sentence Transformers gives for it with all-MiniLM-L6-v2.
EXAMPLE_BEGINS = [0.0676569, 0.0634959, 0.0487131]


@pytest.fixture(scope="module")
def embedder():
    return EmbeddingModel(threads=1).embedder()


@pytest.fixture
def folder(tmp_path):
    files = ModelFiles(EmbeddingModel().model)
    (tmp_path / "model.onnx").symlink_to(files.need("onnx/model.onnx"))
    (tmp_path / "tokenizer.json").symlink_to(files.need("tokenizer.json"))
    return tmp_path


@pytest.fixture
def api():
    with ModelApi() as server:
        server.answer = lambda texts: [[len(text), 0.5] for text in texts]
        yield server


def test_a_vector_does_not_depend_on_its_batch(embedder):
    texts = ["a cat", EXAMPLE, "water " * 40, "", "the mill by the river"]
    together = embedder.embed(texts)
    assert (together.dtype, together.shape) == (np.float32, (5, 384))
    assert np.allclose(together, [embedder.embed([text])[0] for text in texts], atol=1e-5)
    assert np.allclose(together[1, :3], EXAMPLE_BEGINS, atol=1e-5)


def test_the_length_is_the_models_and_not_its_tokenizers(embedder):
    texts = ["a " * count + word for count in (253, 254) for word in ("cat", "dog")]
    cat, dog, cut_cat, cut_dog = embedder.embed(texts)
    assert not np.allclose(cat, dog, atol=1e-4)
    assert np.allclose(cut_cat, cut_dog, atol=1e-6)


def test_a_folder_says_how_it_is_run(folder):
    with pytest.raises(ConfigError, match="Set `pooling`"):
        EmbeddingModel(model=str(folder)).embedder()
    for name, content in {
        "modules.json": [
            {"type": "st.Transformer", "path": ""},
            {"type": "st.Pooling", "path": "."},
        ],
        "config.json": {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False},
        "sentence_bert_config.json": {"max_seq_length": 16},
        "config_sentence_transformers.json": {"prompts": {"query": "a "}},
    }.items():
        (folder / name).write_text(json.dumps(content))
    embedder = EmbeddingModel(model=str(folder)).embedder()
    ids = np.array([embedder.tokenizer.encode("a cat").ids])
    given = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    first_token = embedder.session.run(None, given)[0][:, 0]
    assert np.allclose(embedder.embed(["cat"], query=True), first_token, atol=1e-5)


def test_a_model_that_cannot_work_is_refused_at_the_start(folder):
    with pytest.raises(ConfigError, match="fails on 600 tokens"):
        EmbeddingModel(model=str(folder), pooling="mean", max_tokens=600).embedder()
    with pytest.raises(ConfigError, match="no folder"):
        EmbeddingModel(model=str(folder / "absent")).embedder()


def test_a_job_chunks_and_embeds(project, embedder):
    project.write([{"id": 1, "text": f"{EXAMPLE} and more"}, {"id": 2, "text": ""}])
    project.job(steps=[{"type": "chunk", "size": 5}, {"type": "embed"}])
    assert project.run() == {"delivered": 1, "dead_lettered": 1}
    first, second = (each["embedding"] for each in project.read())
    assert np.allclose([first, second], embedder.embed([EXAMPLE, "and more"]), atol=1e-5)


def test_an_endpoint_gets_batches_and_one_text_fails_alone(api):
    answer, outcomes = api.answer, []
    api.answer = lambda texts: Raw(400, "too long") if "d: long" in texts else answer(texts)
    step = {"type": "embed", "url": api.url, "model": "m", "prefix": "d: ", "required": False}
    records = [{"title": "a", "text": "b"}, {"text": "long"}, {"text": "c"}, {}]
    with Pipeline(step) as pipeline:
        pipeline.run_all(records, callback=outcomes.append)
    assert outcomes.pop(1).failure.error.type == "RequestRefused"
    assert [each.document.data.get("embedding") for each in outcomes] == [[6, 0.5], [4, 0.5], None]


def test_queries_go_to_the_endpoint_too(api):
    embedder = EmbeddingModel(url=api.url, model="m", query_prefix="q: ").embedder()
    assert embedder.embed(["a", "bb"], query=True).tolist() == [[4, 0.5], [5, 0.5]]
    for fault in (Raw(429), Raw(404), Raw(200, {"data": []})):
        api.fault = fault
        with pytest.raises(HeadraceError):
            embedder.embed(["a"])


def test_an_abstract_stands_in_for_the_text_unless_fields_are_named(api):
    def length(record, **settings):
        with Pipeline({"type": "embed", "url": api.url, "model": "m", **settings}) as pipeline:
            return pipeline.run({"title": "t", **record}).document.data["embedding"][0]

    assert length({"abstract": "abc"}) == len("t\nabc")
    assert length({"abstract": "abc", "text": "a"}) == len("t\na")
    assert length({"abstract": "abc"}, fields=["title", "text"]) == len("t")
