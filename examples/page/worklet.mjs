// Runs both models on the audio thread. Channel 0 of its output is the denoised sound, and channel 1
// the probability of speech, so that no frame needs a message or any memory.
import * as gtcrn from "./gtcrn.mjs";
import * as vad from "./vad.mjs";

const HOP = gtcrn.inputs[0].size;
const VAD_HOP = vad.inputs[0].size; // a multiple of HOP

class Denoiser extends AudioWorkletProcessor {
  noisy = { mix: new Float32Array(HOP) };
  heard = { input: new Float32Array(VAD_HOP) };
  clean = new Float32Array(HOP);
  probability = new Float32Array(1);
  position = 0;

  constructor({ processorOptions: files }) {
    super();
    Promise.all([gtcrn.load(...files.gtcrn), vad.load(...files.vad)]).then(
      (models) => {
        [this.denoiser, this.detector] = models;
        // A hop is gathered before it runs.
        this.port.postMessage({ delay: HOP + gtcrn.delay });
      },
      (error) => this.port.postMessage({ error: error.message }),
    );
  }

  process(inputs, outputs) {
    if (this.denoiser === undefined) return true;
    const sound = inputs[0][0]; // absent while nothing plays
    for (let i = 0; i < outputs[0][0].length; i++) {
      outputs[0][0][i] = this.clean[this.position % HOP];
      outputs[0][1][i] = this.probability[0];
      this.noisy.mix[this.position % HOP] = this.heard.input[this.position] = sound ? sound[i] : 0;
      this.position = (this.position + 1) % VAD_HOP;
      if (this.position % HOP === 0) this.clean = this.denoiser.run(this.noisy).enh;
      if (this.position === 0) this.probability = this.detector.run(this.heard).output;
    }
    return true;
  }
}

registerProcessor("denoiser", Denoiser);
