// The command, over archives, tables and recordings, whole and damaged.

#include <sndfile.h>
#include <zip.h>

#include <cmath>
#include <map>

#include "tests/driver/command_line.h"
#include "tests/driver/samples.h"

namespace nnc::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

constexpr const char* kDifference = "m (float[n] a, float[n] b) => (float[n] y) { y = Sub(a, b) }";

class UsersFiles : public CommandLine {
 protected:
  static void write_npz(const std::string& path, const std::map<std::string, Tensor>& arrays) {
    zip_t* archive = zip_open(path.c_str(), ZIP_CREATE | ZIP_TRUNCATE, nullptr);
    std::map<std::string, std::string> members;
    for (const auto& [name, tensor] : arrays) {
      const std::string& bytes = members[name] = to_npy(tensor);
      zip_file_add(archive, (name + ".npy").c_str(),
                   zip_source_buffer(archive, bytes.data(), bytes.size(), 0), 0);
    }
    ASSERT_EQ(zip_close(archive), 0);
  }

  static void write_audio(const std::string& path, int format, const std::vector<float>& samples) {
    SF_INFO info{};
    info.samplerate = 16000;
    info.channels = 1;
    info.format = format;
    SNDFILE* sound = sf_open(path.c_str(), SFM_WRITE, &info);
    ASSERT_NE(sound, nullptr);
    sf_write_float(sound, samples.data(), std::ssize(samples));
    sf_close(sound);
  }

  ProcessResult accumulate(const std::string& source, std::string_view input = {}) {
    write_model(kAccumulator);
    return nnc({"stream", "m.onnx", "-i", "x=" + source, "--state", "before=after", "--hop", "2"},
               input);
  }
};

TEST_F(UsersFiles, OneArchiveHoldsSeveralInputs) {
  write_model(kDifference);
  const Tensor large = floats({2}, {10, 20});
  const Tensor small = floats({2}, {1, 2});
  write_npz("named.npz", {{"b", small}, {"a", large}, {"labels", small}});
  write_npz("plain.npz", {{"arr_0", large}, {"arr_1", small}});
  EXPECT_THAT(output_of({"run", "m.onnx", "-i", "named.npz"}), HasSubstr("[9, 18]"));
  EXPECT_THAT(output_of({"run", "m.onnx", "-i", "plain.npz"}), HasSubstr("[9, 18]"));
  EXPECT_THAT(output_of({"run", "m.onnx", "-i", "a=named.npz", "-i", "b=plain.npz:arr_0"}),
              HasSubstr("[0, 0]"));
  EXPECT_THAT(output_of({"run", "m.onnx", "-i", "named.npz", "-i", "b=[0,0]"}),
              HasSubstr("[10, 20]"));
  EXPECT_THAT(nnc({"run", "m.onnx", "-i", "named.npz"}).errors,
              HasSubstr("no input takes 'labels'"));
  EXPECT_THAT(error_of({"run", "m.onnx", "-i", "a=plain.npz", "--random"}),
              HasSubstr("from 'arr_0', 'arr_1'"));
}

TEST_F(UsersFiles, ADamagedOrHugeArchiveIsRefused) {
  write_model(kDifference);
  write_npz("zeros.npz", {{"a", Tensor(DType::float32, {1 << 20})}, {"b", floats({1}, {0})}});
  EXPECT_THAT(error_of({"run", "m.onnx", "-i", "zeros.npz", "--max-memory", "1M"}),
              HasSubstr("--max-memory"));
  std::string bytes = read_file("zeros.npz");
  write_file("short.npz", bytes.substr(0, bytes.size() / 2));
  EXPECT_THAT(error_of({"run", "m.onnx", "-i", "short.npz"}), HasSubstr("as a .npz file"));
  bytes[bytes.size() / 2] ^= 1;
  write_file("flipped.npz", bytes);
  EXPECT_THAT(error_of({"run", "m.onnx", "-i", "flipped.npz"}), HasSubstr("'a'"));
}

TEST_F(UsersFiles, OneTableHoldsSeveralInputs) {
  write_model(kDifference);
  write_file("log.csv", "time,b,a\n10:00,1,10\n10:01,2,20\n");
  EXPECT_THAT(output_of({"run", "m.onnx", "-i", "log.csv"}), HasSubstr("[9, 18]"));
}

TEST_F(UsersFiles, ATableStreamsRowByRow) {
  write_model("m (float[1, 2] x) => (float[1, 1] y) { y = ReduceSum(x) }");
  write_file("log.tsv", "left\tright\n1\t2\n3\t4.5\n");
  EXPECT_EQ(output_of({"stream", "m.onnx", "-i", "log.tsv"}), "0 3\n1 7.5\n");
}

TEST_F(UsersFiles, ATensorWinsOverTheTableBesideIt) {
  write_model(kDifference);
  make_directories("in");
  write_file("in/a.npy", to_npy(floats({1}, {5})));
  write_file("in/a.csv", "7\n");
  write_file("in/b.csv", "1\n");
  EXPECT_THAT(output_of({"run", "m.onnx", "--input-dir", "in"}), HasSubstr("[4]"));
}

TEST_F(UsersFiles, ReadsOtherAudioFormats) {
  const std::vector<float> samples = {0.5, 0.25, -0.125, 0};
  write_audio("a.wav", SF_FORMAT_WAV | SF_FORMAT_FLOAT, samples);
  const std::string expected = accumulate("a.wav").output;
  EXPECT_THAT(expected, HasSubstr(" 0.625\n"));
  for (const auto& [path, format] : {std::pair{"a.flac", SF_FORMAT_FLAC | SF_FORMAT_PCM_16},
                                     {"a.aiff", SF_FORMAT_AIFF | SF_FORMAT_FLOAT},
                                     {"a.au", SF_FORMAT_AU | SF_FORMAT_FLOAT}}) {
    write_audio(path, format, samples);
    const ProcessResult result = accumulate(path);
    EXPECT_EQ(result.output, expected) << path;
    EXPECT_THAT(result.errors, Not(HasSubstr("shorter"))) << path;
  }
}

TEST_F(UsersFiles, WarnsOfARecordingThatIsCutOff) {
  const std::string samples = pcm16({8192, 8192, 8192, 8192});
  const std::string cut = wav_file(samples, {.stated_length = 1000});
  const auto warning = HasSubstr("shorter than its header says: it is cut off after 4 samples");
  write_file("cut.wav", cut);
  EXPECT_THAT(accumulate("cut.wav").errors, warning);
  EXPECT_THAT(nnc({"run", "m.onnx", "-i", "x=cut.wav", "-i", "before=0"}).errors, warning);
  const std::string from_pipe =
      R"(cat cut.wav | "$nnc" stream m.onnx -i x=- --state before=after --hop 2)";
  EXPECT_THAT(shell(from_pipe).errors, warning);

  // A writer that does not know the length says so with one of these.
  for (const std::uint32_t length : {0U, 0x7ffff000U, 0xffffffffU}) {
    write_file("cut.wav", wav_file(samples, {.stated_length = length}));
    for (const ProcessResult& result : {accumulate("cut.wav"), shell(from_pipe)}) {
      EXPECT_THAT(result.output, testing::EndsWith(" 1\n")) << length;
      EXPECT_THAT(result.errors, Not(HasSubstr("shorter"))) << length;
    }
  }
}

TEST_F(UsersFiles, TellsAWholeWavFileOfAnyKindFromACutOne) {
  for (const int format : {SF_FORMAT_WAV | SF_FORMAT_IMA_ADPCM, SF_FORMAT_WAV | SF_FORMAT_MS_ADPCM,
                           SF_FORMAT_WAV | SF_FORMAT_ULAW, SF_FORMAT_RF64 | SF_FORMAT_PCM_16}) {
    write_audio("a.wav", format, std::vector(4000, 0.0F));
    EXPECT_THAT(accumulate("a.wav").errors, Not(HasSubstr("shorter"))) << format;
    const std::string whole = read_file("a.wav");
    write_file("a.wav", whole.substr(0, whole.size() * 3 / 4));
    EXPECT_THAT(accumulate("a.wav").errors, HasSubstr("shorter")) << format;
  }
}

TEST_F(UsersFiles, RefusesWhatAPipeCannotCarry) {
  write_model(kAccumulator);
  for (const int format : {SF_FORMAT_FLAC, SF_FORMAT_RF64, SF_FORMAT_CAF}) {
    write_audio("sound", format | SF_FORMAT_PCM_16, std::vector(4000, 0.0F));
    const ProcessResult result =
        shell(R"(cat sound | "$nnc" stream m.onnx -i x=- --state before=after --hop 2)");
    EXPECT_EQ(result.status, 1) << format;
    EXPECT_THAT(result.errors, HasSubstr("pipe")) << format;
  }
}

TEST_F(UsersFiles, SaysWhatItLeavesOutOfATable) {
  write_model("m (float[n] x) => (float[n] y) { y = Neg(x) }");
  write_file("t.csv", "load,speed\r\r\n5%,1\r\r\n,\r\r\n7%,2\r\r\n\r\r\n");
  const ProcessResult result = nnc({"run", "m.onnx", "-i", "t.csv"});
  EXPECT_THAT(result.output, HasSubstr("[-1, -2]"));
  EXPECT_THAT(result.errors, HasSubstr("without the text of column 'load', the empty line 3\n"));
}

TEST_F(UsersFiles, TheTagsOfAnEmptyRecordingOnAPipeAreNotSamples) {
  write_model(kAccumulator);
  const std::string body = wav_file("").substr(8) + "LIST" + little_endian(4, 4) + "INFO";
  write_file("empty.wav", "RIFF" + little_endian(body.size(), 4) + body);
  const ProcessResult result =
      shell(R"(cat empty.wav | "$nnc" stream m.onnx -i x=- --state before=after --hop 2)");
  EXPECT_EQ(result.output, "");
  EXPECT_THAT(result.errors, HasSubstr("input 'x' is empty"));
}

TEST_F(UsersFiles, NamesTheFirstFrameThatIsNotFinite) {
  write_audio("nan.wav", SF_FORMAT_WAV | SF_FORMAT_FLOAT, {1, 1, 1, NAN, 1, 1});
  const std::string errors = accumulate("nan.wav").errors;
  EXPECT_THAT(errors, AllOf(HasSubstr("frame 1, at 0.000125 s: input 'x' holds NaN"),
                            HasSubstr("state 'after' holds NaN"), Not(HasSubstr("frame 2"))));

  write_file("large.json", "[1, 1, 1, 1, 3e38, 3e38]");
  EXPECT_THAT(accumulate("large.json").errors,
              HasSubstr("frame 2, at step 4: output 'total' holds an infinity"));
}

TEST_F(UsersFiles, ARefusedFrameLeavesTheStateAndAGap) {
  write_model(kAccumulator);
  write_file("x.json", "[NaN, 0, 1, 1, 3e38, 3e38, 1, 2, 0, Infinity]");
  const ProcessResult result =
      nnc({"stream", "m.onnx", "-i", "x=x.json", "-i", "before=10", "--hop", "2", "--state",
           "before=after", "--refuse-nonfinite", "-o", "out"});
  EXPECT_EQ(result.status, 0);
  EXPECT_EQ(result.output, "2 12\n6 15\n");
  EXPECT_THAT(result.errors, AllOf(HasSubstr("frame 0, at step 0 is skipped: input 'x'"),
                                   HasSubstr("frame 2, at step 4 is skipped: output 'total'"),
                                   HasSubstr("skipped 3 of 5 frames")));
  const auto gap = testing::IsNan();
  EXPECT_THAT(load("out/total.npy").to_doubles(), testing::ElementsAre(gap, 12, gap, 15, gap));
}

TEST_F(UsersFiles, LabelsStreamIntoAFile) {
  write_model(R"(m (float[1] x) => (string[1] label) <string[2] names = {"low", "très haut"}> {
    i = Cast<to = 7>(x)
    label = Gather(names, i)
  })");
  write_file("x.csv", "level\n0\n1\n0\n");
  output_of({"stream", "m.onnx", "-i", "x.csv", "-o", "out"});
  EXPECT_THAT(load("out/label.npy").to_strings(), testing::ElementsAre("low", "très haut", "low"));
}

}  // namespace
}  // namespace nnc::test
