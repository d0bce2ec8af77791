"""The server's API through Python's gRPC, with messages that protoc makes from the .proto files."""

import functools
import os
import subprocess

import grpc
from google.protobuf import descriptor_pb2, message_factory

from support.paths import ROOT

PROTO = ROOT / "schema/proto"
# Tests fork only to call exec. gRPC would stop its threads for that, and can deadlock there while a
# channel is closing.
os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"


@functools.cache
def definitions():
    """Message classes by full name, and each method's service and descriptor by its name."""
    files = descriptor_pb2.FileDescriptorSet.FromString(
        subprocess.check_output(
            ["protoc", "-I", PROTO, "-o/dev/stdout", *sorted(PROTO.glob("epitaph/v1/*.proto"))]
        )
    ).file
    methods = {
        method.name: (service.name, method)
        for file in files
        for service in file.service
        for method in service.method
    }
    return message_factory.GetMessages(files), methods


def message(name, /, **fields):
    return definitions()[0][f"epitaph.v1.{name}"](**fields)


@functools.cache
def keep_grpc_running():
    """It shuts down with its last channel, in the background, which breaks one opened meanwhile."""
    return grpc.insecure_channel("unix:never-connected")


class Api:
    """`api.ListReports(query="...")` makes the call, and raises grpc.RpcError if it fails."""

    def __init__(self, address, token=None):
        keep_grpc_running()
        self.channel = grpc.insecure_channel(
            address, [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
        )
        self.metadata = [("authorization", f"Bearer {token}")] if token else []

    def raw(self, path, request):
        return self.channel.unary_unary(path)(request, timeout=120, metadata=self.metadata)

    def __getattr__(self, name):
        classes, methods = definitions()
        service, method = methods[name]

        def call(**fields):
            request = classes[method.input_type[1:]](**fields).SerializeToString()
            response = self.raw(f"/epitaph.v1.{service}/{name}", request)
            return classes[method.output_type[1:]].FromString(response)

        return call

    def upload(self, *reports):
        """Returns a result for each."""
        wire = [report.SerializeToString() for report in reports]
        return [
            result
            for first in range(0, len(wire), 1000)
            for result in self.UploadBatch(reports=wire[first:first + 1000]).results
        ]
