"""Takes the place of third_party/repositories.bzl in an installed nnc, which builds nothing."""

load(":rules_shim.bzl", "rules_shims")

nnc_repositories = rules_shims
