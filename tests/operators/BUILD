[
    sh_test(
        name = name,
        size = "medium",
        srcs = ["run.sh"],
        args = [target],
        data = glob(["*.py"]) + [
            "//:programs",
            "//examples",
            "@conda//:bin/python",
        ],
        env = {"PYTHON": "$(rootpath @conda//:bin/python)"},
    )
    for name, target in [
        ("operators_test", "host"),
        ("ascend_test", "ascend-910b"),
    ]
]
