# The programs in one folder, as they are installed: each finds the next one beside itself.
genrule(
    name = "programs",
    srcs = [
        "//cli:opkiln",
        "//server:opkiln-server",
        "//server/worker:opkiln-worker",
    ],
    outs = [
        "bin/opkiln",
        "bin/opkiln-server",
        "bin/opkiln-worker",
    ],
    cmd = "cp $(SRCS) $(RULEDIR)/bin",
    visibility = ["//visibility:public"],
)

package_group(
    name = "testing",
    packages = [
        "//benchmarks/...",
        "//tests/...",
    ],
)
