workspace(name = "nnc")

load("//third_party:repositories.bzl", "nnc_repositories")

nnc_repositories()
