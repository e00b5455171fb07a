workspace(name = "opkiln")

load("//bazel:conda.bzl", "conda_environment", "python_headers")

conda_environment(name = "conda")

python_headers(name = "python3.10")

python_headers(name = "python3.11")

python_headers(name = "python3.12")

# Bazel's built-in workspace would download these three.
local_repository(
    name = "rules_cc",
    path = "bazel/shims/rules_cc",
)

local_repository(
    name = "rules_python",
    path = "bazel/shims/rules_python",
)

local_repository(
    name = "bazel_skylib",
    path = "bazel/shims/bazel_skylib",
)
