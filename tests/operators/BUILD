sh_test(
    name = "operators_test",
    size = "medium",
    srcs = ["run.sh"],
    data = glob(["*.py"]) + [
        "//:programs",
        "//examples",
        "@conda//:bin/python",
    ],
    env = {"PYTHON": "$(rootpath @conda//:bin/python)"},
)
