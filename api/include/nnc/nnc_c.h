// nnc for C99 and later. It mirrors nnc.h, which says more about each call.
//
// A call that can fail returns a status, and nnc_last_error() then says why. A null pointer where a
// value is needed is such a failure. A model is shared by threads, and a runner is used by one.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "nnc/version.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum nnc_status {
  NNC_OK = 0,
  NNC_INVALID = 1,      // the model, the data or the call is wrong
  NNC_UNSUPPORTED = 2,  // it may be right, but nnc does not run it
  NNC_LIMIT = 3,        // it is too large, or memory ran out
  NNC_INTERNAL = 4,     // a bug in nnc
} nnc_status;

// Element types are numbered as in ONNX, so its other numbers work too.
enum {
  NNC_FLOAT32 = 1,
  NNC_UINT8 = 2,
  NNC_INT8 = 3,
  NNC_UINT16 = 4,
  NNC_INT16 = 5,
  NNC_INT32 = 6,
  NNC_INT64 = 7,
  NNC_STRING = 8,  // each element is an nnc_string
  NNC_BOOL = 9,
  NNC_FLOAT16 = 10,
  NNC_FLOAT64 = 11,
  NNC_UINT32 = 12,
  NNC_UINT64 = 13,
  NNC_BFLOAT16 = 16,
};

// Any bytes, in memory that it does not own. A NUL follows those that nnc gives.
typedef struct nnc_string {
  const char* data;
  size_t size;
} nnc_string;

// A dense, row-major array in memory that it does not own.
typedef struct nnc_tensor {
  int dtype;
  int rank;
  const int64_t* shape;
  const void* data;
} nnc_tensor;

// An input or output. Its pointers last as long as the model.
typedef struct nnc_port {
  const char* name;
  int dtype;
  int rank;                      // -1 if it is unknown
  const int64_t* shape;          // -1 where a dimension may vary
  const char* const* dim_names;  // "" where one has no name
  bool is_sequence;              // C can inspect a sequence, but not pass one
  bool is_optional;
  bool has_default;
} nnc_port;

typedef struct nnc_options nnc_options;
typedef struct nnc_model nnc_model;
typedef struct nnc_runner nnc_runner;
typedef struct nnc_batch nnc_batch;

const char* nnc_version(void);
// The message of this thread's last failure. It lasts until the thread's next one.
const char* nnc_last_error(void);

// Each option is the command line's flag of the same name. Arguments are copied.
nnc_status nnc_options_create(nnc_options** options);
nnc_status nnc_options_shape(nnc_options* options, const char* input, int rank,
                             const int64_t* shape);
nnc_status nnc_options_dim(nnc_options* options, const char* name, int64_t min, int64_t max);
nnc_status nnc_options_freeze(nnc_options* options, const char* input, const nnc_tensor* value);
nnc_status nnc_options_state(nnc_options* options, const char* input, const char* output);
nnc_status nnc_options_context(nnc_options* options, const char* input, int64_t samples);
nnc_status nnc_options_threads(nnc_options* options, int threads);
nnc_status nnc_options_optimize(nnc_options* options, bool optimize);
// `name` is such as "max-memory".
nnc_status nnc_options_limit(nnc_options* options, const char* name, int64_t value);
// Any option, as the command spells it but without the dashes: "stream", "T=4". A switch such as
// "no-optimize" has the value "". Loading checks it.
nnc_status nnc_options_set(nnc_options* options, const char* name, const char* value);
void nnc_options_free(nnc_options* options);

// `options` may be null, and may be freed afterwards.
nnc_status nnc_model_load(const char* path, const nnc_options* options, nnc_model** model);
nnc_status nnc_model_from_bytes(const void* bytes, size_t size, const nnc_options* options,
                                nnc_model** model);
nnc_status nnc_model_inputs(const nnc_model* model, const nnc_port** ports, size_t* count);
nnc_status nnc_model_outputs(const nnc_model* model, const nnc_port** ports, size_t* count);
// `value` becomes null if there is no such key.
nnc_status nnc_model_metadata(const nnc_model* model, const char* key, const char** value);
// What to tell the user of how the file was read. `text` becomes null past the last note.
nnc_status nnc_model_note(const nnc_model* model, size_t index, const char** text);
// The keys of the columns of an output that the file gives as maps. For any other, all is zero.
nnc_status nnc_model_keys(const nnc_model* model, const char* output, nnc_tensor* keys);
// Release `text` with free().
nnc_status nnc_model_dot(const nnc_model* model, bool optimized, char** text);

enum { NNC_EMBED_PARAMS = 1, NNC_WITH_MAIN = 2, NNC_WITH_C = 4 };
nnc_status nnc_model_generate(const nnc_model* model, const char* directory, const char* name,
                              unsigned flags);
void nnc_model_free(nnc_model* model);

// A runner keeps what it needs of its model, which may be freed first.
nnc_status nnc_runner_create(const nnc_model* model, nnc_runner** runner);
// Later runs read the tensor's data in place. State that is set counts for the next run alone.
nnc_status nnc_runner_set_input(nnc_runner* runner, const char* name, const nnc_tensor* tensor);
nnc_status nnc_runner_clear_inputs(nnc_runner* runner);
// Later runs write this output here, and fail if it does not fit. Null undoes that.
// The buffer may overlap any input.
nnc_status nnc_runner_set_output(nnc_runner* runner, const char* name, void* data,
                                 size_t byte_size);
nnc_status nnc_runner_run(nnc_runner* runner);
// Of the last run, and valid until the next one ends.
nnc_status nnc_runner_output(const nnc_runner* runner, const char* name, nnc_tensor* tensor);
// Ends a sequence under "stream". While `more` becomes true, the outputs hold further steps.
nnc_status nnc_runner_flush(nnc_runner* runner, bool* more);
// How many steps of the inputs the outputs lag by.
nnc_status nnc_runner_delay(const nnc_runner* runner, int64_t* steps);
// Returns the state and the contexts to zero, and starts a new sequence.
nnc_status nnc_runner_reset(nnc_runner* runner);
void nnc_runner_free(nnc_runner* runner);

// A batch runs several runners of one model in one call, which reads the weights once for them all.
// The model needs the option "streams", which is the most runners that a call takes.
nnc_status nnc_batch_create(const nnc_model* model, nnc_batch** batch);
// Does what nnc_runner_run would for each. If one fails, all states stay as they were, and `failed`
// becomes its place. Otherwise that is -1. It may be null.
nnc_status nnc_batch_run(nnc_batch* batch, nnc_runner* const* runners, size_t count, int* failed);
void nnc_batch_free(nnc_batch* batch);

#ifdef __cplusplus
}
#endif
