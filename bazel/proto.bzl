"""C++ libraries from .proto files, with the conda environment's protoc."""

def proto_cc_library(name, src, deps = [], grpc = False, **kwargs):
    """Compiles one file below //proto, whose header is then "opkiln/v1/NAME.pb.h".

    Args:
      name: the library's name.
      src: the .proto file.
      deps: the libraries of the files that it imports.
      grpc: whether to generate the service's stubs instead of the messages.
      **kwargs: passed to cc_library.
    """
    stem = src.removesuffix(".proto") + (".grpc.pb" if grpc else ".pb")
    output = "--cpp_out=$(RULEDIR)"
    if grpc:
        output = "--grpc_out=$(RULEDIR) --plugin=protoc-gen-grpc=$(location @conda//:bin/grpc_cpp_plugin)"
    native.genrule(
        name = name + "_sources",
        srcs = native.glob(["**/*.proto"]),
        outs = [stem + ".h", stem + ".cc"],
        tools = ["@conda//:bin/protoc", "@conda//:bin/grpc_cpp_plugin"],
        cmd = "$(location @conda//:bin/protoc) -Iproto %s $(location %s)" % (output, src),
    )
    native.cc_library(
        name = name,
        srcs = [stem + ".cc"],
        hdrs = [stem + ".h"],
        includes = ["."],
        copts = ["-w"],
        deps = deps + ["@conda//:grpc" if grpc else "@conda//:protobuf"],
        **kwargs
    )
