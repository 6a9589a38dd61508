"""The server as plain gRPC sees it, with default settings."""

import subprocess
from pathlib import Path
from shutil import which

import grpc
import numpy as np
import pytest
from google.protobuf import descriptor_pb2

from gptape.v1 import gptape_pb2 as pb
from servers import SERVICE, plain_channel, stub


@pytest.fixture
def channel(shared_server):
    with plain_channel(shared_server.address) as opened:
        yield opened


def call(channel, name, request):
    return stub(channel, name)(request)


def upload(channel, values, rows=None):
    header = pb.UploadRequest(header={"shape": {"rows": rows or len(values), "columns": 1, "has_target": True}})
    blocks = [pb.UploadRequest(block={"features": values.tobytes(), "target": values.tobytes()})]
    return call(channel, "Upload", iter([header, *blocks])).dataset_id


def code_of(action):
    with pytest.raises(grpc.RpcError) as caught:
        action()
    return caught.value.code()


def test_health_and_reflection_are_standard(channel):
    health = pytest.importorskip("grpc_health.v1.health_pb2")
    check = channel.unary_unary("/grpc.health.v1.Health/Check", None, health.HealthCheckResponse.FromString)
    for name in ("", SERVICE.full_name):
        assert (
            check(health.HealthCheckRequest(service=name).SerializeToString()).status
            == health.HealthCheckResponse.SERVING
        )
    reflection = pytest.importorskip("grpc_reflection.v1alpha.proto_reflection_descriptor_database")
    database = reflection.ProtoReflectionDescriptorDatabase(channel)
    assert SERVICE.full_name in database.get_services()
    assert database.FindFileContainingSymbol(SERVICE.full_name).name == pb.DESCRIPTOR.name


@pytest.mark.skipif(not which("protoc"), reason="no protoc")
def test_the_python_messages_match_the_schema(tmp_path):
    proto = Path(__file__).parents[2] / "proto"
    subprocess.run(["protoc", f"-I{proto}", f"-o{tmp_path}/set", pb.DESCRIPTOR.name], check=True)
    (schema,) = descriptor_pb2.FileDescriptorSet.FromString((tmp_path / "set").read_bytes()).file
    for message in schema.message_type:
        for field in [*message.field, *(field for nested in message.nested_type for field in nested.field)]:
            field.ClearField("json_name")
    assert schema == descriptor_pb2.FileDescriptorProto.FromString(pb.DESCRIPTOR.serialized_pb), "run `make stubs`"


def test_dropping_a_dataset_in_use_lets_the_call_finish(channel):
    values = np.arange(1_000_000.0)
    dataset = upload(channel, values)
    # Far more than gRPC buffers, so the server is still at work when the drop comes.
    stream = call(channel, "Predict", pb.PredictRequest(dataset_id=dataset, trees={"text": {"trees": ["x0"] * 30}}))
    blocks = [next(stream)]
    call(channel, "Drop", pb.DropRequest(dataset_id=dataset))
    upload(channel, -values)
    count = 0
    for block in (*blocks, *stream):
        for predictions in np.frombuffer(block.values).reshape(len(block.trees) // 4, -1):
            np.testing.assert_array_equal(predictions, values[block.first_row :][: len(predictions)])
            count += len(predictions)
    assert count == 30 * len(values)
    assert (
        code_of(lambda: call(channel, "Evaluate", pb.EvaluateRequest(dataset_id=dataset))) == grpc.StatusCode.NOT_FOUND
    )


@pytest.mark.parametrize("shared_server", ["debug"], indirect=True)
def test_only_the_whole_id_gives_access(channel, shared_server):
    dataset = upload(channel, np.ones(3))
    info = call(channel, "Info", pb.InfoRequest())
    short = info.datasets[0].short_id
    assert code_of(lambda: call(channel, "Drop", pb.DropRequest(dataset_id=short))) == grpc.StatusCode.NOT_FOUND
    log = shared_server.stderr.readline()
    assert short in log
    assert dataset not in log + str(info)


def test_a_broken_or_oversized_upload_leaves_nothing(channel):
    assert code_of(lambda: upload(channel, np.ones(3), rows=4)) == grpc.StatusCode.INVALID_ARGUMENT
    assert code_of(lambda: upload(channel, np.ones(3), rows=2**60)) == grpc.StatusCode.RESOURCE_EXHAUSTED
    assert code_of(lambda: call(channel, "Upload", iter([]))) == grpc.StatusCode.INVALID_ARGUMENT
    assert not call(channel, "Info", pb.InfoRequest()).datasets


@pytest.mark.parametrize(
    "fields",
    [
        {"metric": 99},
        {"math": -1},
        {"trees": {"packed": {"order": 3}}},
        {"trees": {"packed": {"lengths": b"\x01"}}},
        {"trees": {"packed": {"lengths": b"\xff" * 8}}},
        {"trees": {"packed": {"opcodes": b"\x01", "lengths": b"\x01\0\0\0"}}},
        {"rows": {"slice": {"start": 1, "step": 2**62, "count": 5}}},
        {"rows": {"slice": {"step": 0, "count": 2**60}}},
        {"trees": {"text": {"joined_trees": "x0"}}},
        {"rows": {"mask": b""}},
        {"rows": {"indices": b"\x03\0\0\0"}},
    ],
)
def test_malformed_requests_are_refused(channel, fields):
    request = pb.EvaluateRequest(dataset_id=upload(channel, np.ones(3)), **fields)
    assert code_of(lambda: call(channel, "Evaluate", request)) == grpc.StatusCode.INVALID_ARGUMENT


def test_input_past_each_limit_is_refused(channel):
    limits = call(channel, "Info", pb.InfoRequest()).limits
    dataset = upload(channel, np.ones(3))
    doubling = {"arity": 1, "body": {"opcodes": b"\3\1\1", "columns": bytes(4), "lengths": b"\3\0\0\0"}}

    def blown_up(trees):
        """Each has 524,287 nodes once its formulas are written out."""
        lengths = np.full(trees, 19, "<u4").tobytes()
        opcodes = (b"\x80" * 18 + b"\1") * trees
        return {"packed": {"opcodes": opcodes, "columns": bytes(2 * trees), "lengths": lengths, "formulas": [doubling]}}

    header = {"shape": {"rows": 1, "columns": 1}, "labels": ["a" * (limits["label_bytes"] + 1)]}
    cases = [("label_bytes", "Upload", iter([pb.UploadRequest(header=header)]))]
    cases += [("explained_nodes", "Explain", pb.ExplainRequest(dataset_id=dataset, trees=blown_up(8)))]
    for limit, trees in [
        ("request_trees", {"text": {"joined_trees": "\0" * (limits["request_trees"] + 1)}}),
        ("request_trees", {"packed": {"lengths": bytes(4 * limits["request_trees"] + 4)}}),
        ("request_nodes", {"packed": {"opcodes": bytes(limits["request_nodes"] + 1)}}),
        ("request_nodes", blown_up(100_000)),
        ("request_nodes", {"text": {"trees": ["clamp(" * 15 + "x0" + ", 1, 0)" * 15] * 100_000, "dialect": 3}}),
    ]:
        cases.append((limit, "Evaluate", pb.EvaluateRequest(dataset_id=dataset, trees=trees)))
    for limit, method, request in cases:
        with pytest.raises(grpc.RpcError, match=rf"(?s)RESOURCE_EXHAUSTED.*the limit is {limits[limit]}\b"):
            call(channel, method, request)


def test_the_manual_names_each_limit(channel):
    manual = (Path(__file__).parents[2] / "docs/server.md").read_text()
    assert [name for name in call(channel, "Info", pb.InfoRequest()).limits if f"`{name}`" not in manual] == []
