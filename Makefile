# The project's entry points. Each first installs the Debian packages that it lacks, and says so.
#
#   make demo [RECORDING=talk.wav]   find the speech in a 16 kHz recording
#   make page [GTCRN=gtcrn.onnx]     serve a page that denoises a file or the microphone
#   make transcribe [RECORDING=...]  export Whisper-tiny from the model hub, and transcribe with it
#   make test [TESTS=//tests/A:B]    run the test suites
#   make test-differential           compare with ONNX Runtime (ARGS=--help) and with LiteRT
#   make test-cross                  run on emulated aarch64, older x86 and Cortex-M, and under Node
#   make test-page [GTCRN=...]       try the page of `make page` in headless Chromium
#   make test-sanitize [TESTS=...]   run the suites under ASan and UBSan, and threads under TSan
#   make fuzz [MINUTES=20] [FUZZERS="model tflite openvino tensor params"]
#   make lint [FILES="a.cc b.py"]    check format, C++ and Python
#   make format [FILES=...]          rewrite files in the project's format
#   make operators                   rewrite docs/operators.md from the operator tables
#   make bench [ARGS="streaming"]    time nnc beside its peers; ARGS=--help lists the choices
#   make bench AVX2=1 [ARGS=...]     the same, with AVX-512 hidden from every engine
#   make bench-targets               count instructions, RAM and flash on emulated Cortex-M cores
#   make bench-accuracy              what eight bits cost the speech models in ../shared
#   make install [PREFIX=/usr/local] install the command, the library and the build rules
#   make wheel                       build a Python wheel in dist/
#   make test-install                install each way outside the checkout, and test it there,
#                                    which compares the OpenVINO reader and nnc.ops with OpenVINO
#   make test-models                 run public models and their own clients

SHELL := bash
.SHELLFLAGS := -eu -o pipefail -c
.NOTPARALLEL:
.PHONY: demo nnc test test-cross test-differential lint format operators bench bench-targets
.PHONY: test-sanitize fuzz install wheel test-install test-models page page-files test-page
.PHONY: bench-accuracy transcribe

export BAZEL ?= bazel
NNC := bazel-bin/driver/nnc
VAD_MODEL := bazel-bin/third_party/silero_vad.onnx
DEMO_DIR := bazel-bin/demo
VAD_FLAGS := --freeze sr=16000 --shape input=1x576 --shape state=2x1x128 --state state=stateN \
  --context input=64
export GTCRN ?= ../shared/models/gtcrn/model.onnx
GTCRN_FLAGS := --stft 512 --hop 256 --window sqrt-hann --state conv_cache=conv_cache_out \
  --state tra_cache=tra_cache_out --state inter_cache=inter_cache_out
PAGE_DIR := out/page
WHISPER_DIR := out/whisper
PORT ?= 8000
export RECORDING ?= /usr/share/pocketsphinx/test/data/librivox/sense_and_sensibility_01_austen_64kb-0890.wav
export PREFIX ?= /usr/local
TESTS ?= //tests/...
FUZZERS ?= model tflite openvino tensor params
MINUTES ?= 20

# A Bazel that is already on the PATH is used as it is.
BUILD_PACKAGES := $(if $(shell command -v $(BAZEL)),,bazel-bootstrap) g++ python3-pip \
  protobuf-compiler libprotobuf-dev libopenblas-dev libcli11-dev libfmt-dev libxxhash-dev nlohmann-json3-dev \
  libsndfile1-dev libre2-dev libutf8proc-dev libcsv-dev libzip-dev libpugixml-dev \
  libflatbuffers-dev flatbuffers-compiler
DEMO_PACKAGES := $(BUILD_PACKAGES) pocketsphinx-testdata
TEST_PACKAGES := $(DEMO_PACKAGES) libgtest-dev libgmock-dev graphviz clang cmake
BOARD_PACKAGES := gcc-arm-none-eabi libnewlib-arm-none-eabi libstdc++-arm-none-eabi-newlib qemu-system-arm
CROSS_PACKAGES := $(BUILD_PACKAGES) libgtest-dev libgmock-dev clang g++-aarch64-linux-gnu qemu-user \
  $(BOARD_PACKAGES)
WASM_PACKAGES := clang lld libc++-dev-wasm32
NODE_PACKAGES := $(if $(shell command -v node),,nodejs)
SANITIZE_PACKAGES := $(TEST_PACKAGES) libclang-rt-dev llvm
FORMAT_PACKAGES := git clang-format python3-venv
LINT_PACKAGES := $(BUILD_PACKAGES) $(FORMAT_PACKAGES) libgtest-dev libgmock-dev clang-tidy \
  python3-dev
BENCH_PACKAGES := python3-venv pocketsphinx-testdata \
  $(if $(filter wasm,$(ARGS)),$(WASM_PACKAGES) $(NODE_PACKAGES))
WHEEL_GROUPS := $(filter decoding lengths,$(ARGS))
WHEEL_PACKAGES := $(BUILD_PACKAGES) python3-dev python3-venv
INSTALL_TEST_PACKAGES := pocketsphinx-testdata cmake pkgconf git graphviz
# PyPI's torch would bring gigabytes of CUDA.
MODEL_TEST_PACKAGES := pocketsphinx-testdata python3-torch python3-torchaudio

demo:
	@tools/install_packages.sh $(DEMO_PACKAGES)
	$(BAZEL) build //driver:nnc //third_party:silero_vad_copy
	$(NNC) stream $(VAD_MODEL) -i input="$$RECORDING" -i sr=16000 --shape state=2x1x128 \
	  --state state=stateN --hop 512 --context input=64 | python3 examples/speech_segments.py
	@echo; echo "The same model as standalone C++:"
	$(NNC) compile $(VAD_MODEL) --name vad -o $(DEMO_DIR) $(VAD_FLAGS)
	$(CXX) -std=c++17 -O2 -march=native -I $(DEMO_DIR) examples/voice_detector.cc \
	  $(DEMO_DIR)/vad.cc -o $(DEMO_DIR)/detector
	$(DEMO_DIR)/detector $(DEMO_DIR)/vad.params "$$RECORDING"

page: page-files
	python3 -m http.server --bind 127.0.0.1 --directory $(PAGE_DIR) $(PORT)

page-files:
	@test -f "$$GTCRN" || { echo "There is no $$GTCRN. Download stream/onnx_models/gtcrn.onnx from" \
	  "github.com/Xiaobin-Rong/gtcrn, and add GTCRN=gtcrn.onnx" >&2; exit 1; }
	@tools/install_packages.sh $(BUILD_PACKAGES) $(WASM_PACKAGES)
	$(BAZEL) build //driver:nnc //third_party:silero_vad_copy
	$(NNC) compile "$$GTCRN" --target wasm32 --name gtcrn -o $(PAGE_DIR) $(GTCRN_FLAGS)
	$(NNC) compile $(VAD_MODEL) --target wasm32 --name vad -o $(PAGE_DIR) $(VAD_FLAGS)
	cp examples/page/* $(PAGE_DIR)

transcribe: wheel $(WHISPER_DIR)/decoder.onnx
	@tools/install_packages.sh pocketsphinx-testdata
	@tools/with_venv.sh tests/models/hub_requirements.txt tools/with_wheel.sh \
	  python examples/whisper/transcribe.py $(WHISPER_DIR) "$$RECORDING"

$(WHISPER_DIR)/decoder.onnx: examples/whisper/export.py
	@tools/install_packages.sh python3-venv
	@tools/with_venv.sh tests/models/hub_requirements.txt python -W ignore $< $(WHISPER_DIR)

nnc:
	@tools/install_packages.sh $(BUILD_PACKAGES)
	$(BAZEL) build //driver:nnc //third_party:silero_vad_copy

test:
	@tools/install_packages.sh $(TEST_PACKAGES)
	@python3 -m tools.run_tests $(TESTS)

test-differential: nnc
	@tools/install_packages.sh python3-venv
	@tools/with_venv.sh tests/differential/requirements.txt python -m tests.differential $(ARGS)
	@tools/with_venv.sh tests/differential/requirements.txt \
	  python -m tests.differential.tflite $(TFLITE_ARGS)

test-cross:
	@tools/install_packages.sh $(CROSS_PACKAGES) $(WASM_PACKAGES) $(NODE_PACKAGES)
	@python3 -m tools.run_tests //tests/generated:cross_test //tests/generated:wasm_test \
	  //tests/arithmetic:boards_test

test-page: page-files
	@tools/install_packages.sh chromium pocketsphinx-testdata python3-venv
	@NNC=$(NNC) PAGE_DIR=$(PAGE_DIR) GTCRN_FLAGS="$(GTCRN_FLAGS)" VAD=$(VAD_MODEL) VAD_FLAGS="$(VAD_FLAGS)" \
	  tools/with_venv.sh tests/page/requirements.txt python -m pytest --noconftest tests/page $(ARGS)

test-sanitize:
	@tools/install_packages.sh $(SANITIZE_PACKAGES)
	@BAZEL="tools/sanitized_bazel.sh thread $(BAZEL)" python3 -m tools.run_tests \
	  --test_filter='*Thread*' //tests/core:core_test //tests/api:api_test \
	  //tests/strings:strings_test
	@BAZEL="tools/sanitized_bazel.sh address $(BAZEL)" python3 -m tools.run_tests \
	  --config=suites $(TESTS)

fuzz:
	@tools/install_packages.sh $(SANITIZE_PACKAGES) python3-venv
	@$(if $(filter tflite,$(FUZZERS)),tools/with_venv.sh tests/differential/requirements.txt \
	  python -m tests.differential.tflite --write-seeds out/fuzz/tflite)
	@$(if $(filter openvino,$(FUZZERS)),tools/with_venv.sh tests/install/requirements.txt \
	  python -m tests.openvino_ir.write_seeds out/fuzz/openvino)
	@BAZEL="tools/sanitized_bazel.sh address $(BAZEL)" tests/fuzz/run.sh $(MINUTES) $(FUZZERS)

lint:
	@tools/install_packages.sh $(LINT_PACKAGES)
	@tools/with_venv.sh tools/requirements.txt python -m tools.lint $(FILES)

format:
	@tools/install_packages.sh $(FORMAT_PACKAGES)
	@tools/with_venv.sh tools/requirements.txt python -m tools.lint --format $(FILES)

operators:
	@tools/install_packages.sh $(BUILD_PACKAGES)
	$(BAZEL) build //importers:print_manual
	bazel-bin/importers/print_manual > docs/operators.md

bench: nnc $(if $(WHEEL_GROUPS),wheel)
	@tools/install_packages.sh $(BENCH_PACKAGES)
	@tools/with_venv.sh benchmarks/requirements.txt $(if $(WHEEL_GROUPS),tools/with_wheel.sh) \
	  python -m benchmarks$(if $(AVX2),.avx2) $(ARGS)

bench-targets: nnc
	@tools/install_packages.sh $(BENCH_PACKAGES) $(BOARD_PACKAGES)
	@tools/with_venv.sh benchmarks/requirements.txt python -m benchmarks.targets $(ARGS)

bench-accuracy: nnc
	@tools/install_packages.sh $(BENCH_PACKAGES)
	@tools/with_venv.sh benchmarks/requirements.txt python -m benchmarks.accuracy $(ARGS)

install:
	@tools/install_packages.sh $(BUILD_PACKAGES)
	$(BAZEL) build //driver:nnc //api:libnnc.so
	@tools/install.sh "$${DESTDIR:-}$$PREFIX"

wheel:
	@tools/install_packages.sh $(WHEEL_PACKAGES)
	@tools/with_venv.sh tools/wheel_requirements.txt tools/make_wheel.sh dist

test-install: nnc wheel
	@tools/install_packages.sh $(INSTALL_TEST_PACKAGES)
	@tools/with_venv.sh tests/install/requirements.txt \
	  tools/with_wheel.sh python -m pytest tests/install tests/python tests/openvino_ir $(ARGS)

# Debian's torch is for Debian's Python.
test-models: export PATH := /usr/bin:$(PATH)
test-models: nnc wheel
	@tools/install_packages.sh $(MODEL_TEST_PACKAGES)
	@VENV_FLAGS=--system-site-packages tools/with_venv.sh tests/models/requirements.txt \
	  tools/with_wheel.sh python -m pytest tests/models/test_clients.py $(ARGS)
	@tools/with_venv.sh tests/models/client_requirements.txt \
	  tools/with_wheel.sh python -m pytest tests/models/test_hub_clients.py $(ARGS)
	@tools/with_venv.sh tests/models/hub_requirements.txt \
	  python -m pytest tests/models/test_hub_models.py $(ARGS)
