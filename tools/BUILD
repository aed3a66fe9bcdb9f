[config_setting(
    name = kind + "_sanitizer",
    define_values = {"sanitizer": kind},
    visibility = ["//visibility:public"],
) for kind in ("address", "thread")]
