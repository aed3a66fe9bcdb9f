workspace(name = "nnc")

load("//third_party:repositories.bzl", "nnc_repositories")
load("//third_party:rules_shim.bzl", "all_rules_shims")

all_rules_shims()

nnc_repositories()
