// Sends a file or the microphone through worklet.mjs, and draws what comes out.
const RATE = 16000;
const FRAME = 512; // samples to a column of the charts
const LIVE_FRAMES = 300;
const LONGEST_MINUTES = 30;

const $ = (id) => document.getElementById(id);

async function fetchBytes(name) {
  const response = await fetch(name);
  if (!response.ok) throw new Error(`${name} is missing; \`make page\` builds it`);
  return response.arrayBuffer();
}

// Gives a node whose outputs are the denoised sound and the probability, and their delay.
async function denoise(source) {
  const { context } = source;
  const filesOf = (name) => Promise.all([`${name}.wasm`, `${name}.params`].map(fetchBytes));
  await context.audioWorklet.addModule("worklet.mjs");
  const worklet = new AudioWorkletNode(context, "denoiser", {
    channelCount: 1,
    channelCountMode: "explicit",
    outputChannelCount: [2],
    processorOptions: { gtcrn: await filesOf("gtcrn"), vad: await filesOf("vad") },
  });
  const { data } = await new Promise((resolve) => (worklet.port.onmessage = resolve));
  if (data.error) throw new Error(data.error);
  return { output: source.connect(worklet), delay: data.delay };
}

// ---- Charts

function peak(samples) {
  return samples.reduce((most, sample) => Math.max(most, Math.abs(sample)), 0);
}

function peaks(samples) {
  const length = Math.ceil(samples.length / FRAME);
  return Array.from({ length }, (_, i) => peak(samples.subarray(i * FRAME, (i + 1) * FRAME)));
}

// Fills the area that `edge` bounds, from a value to its top and bottom as shares of the height.
function plot(canvas, colour, values, edge) {
  const pen = canvas.getContext("2d");
  const step = canvas.width / values.length;
  pen.fillStyle = getComputedStyle(canvas).getPropertyValue(colour);
  pen.beginPath();
  values.forEach((value, i) => {
    const [top, bottom] = edge(value);
    pen.rect(i * step, top * canvas.height, step, (bottom - top) * canvas.height);
  });
  pen.fill();
}

function draw({ noisy, clean, speech }) {
  const scale = 0.47 / Math.max(peak(noisy), 0.1);
  const centred = (level) => [0.5 - level * scale, 0.5 + level * scale];
  for (const canvas of [$("levels"), $("speech")]) canvas.getContext("2d").reset();
  plot($("levels"), "--noisy", noisy, centred);
  plot($("levels"), "--clean", clean, centred);
  plot($("speech"), "--speech", speech, (probability) => [1 - probability, 1]);
}

function say(text, hasFailed = false) {
  $("status").textContent = text;
  $("status").classList.toggle("failed", hasFailed);
}

// ---- A file

function wavFile(samples) {
  const pcm = Int16Array.from(samples, (x) => Math.max(-32768, Math.min(32767, Math.round(x * 32768))));
  const [u16, u32] = [Uint16Array, Uint32Array].map((type) => (...values) => type.from(values));
  const format = [u32(16), u16(1, 1), u32(RATE, 2 * RATE), u16(2, 16)]; // mono integers of 16 bits
  const data = ["data", u32(pcm.byteLength), pcm];
  return new Blob(["RIFF", u32(36 + pcm.byteLength), "WAVEfmt ", ...format, ...data], { type: "audio/wav" });
}

function offer(player, blob) {
  URL.revokeObjectURL(player.src);
  player.src = URL.createObjectURL(blob);
}

async function denoiseFile(file) {
  say(`Denoising ${file.name}…`);
  const buffer = await new OfflineAudioContext(1, 1, RATE).decodeAudioData(await file.arrayBuffer());
  if (buffer.duration > 60 * LONGEST_MINUTES) throw new Error(`it is over ${LONGEST_MINUTES} minutes long`);

  const context = new OfflineAudioContext(2, buffer.length + RATE, RATE); // with room for the delay
  const source = new AudioBufferSourceNode(context, { buffer });
  const { output, delay } = await denoise(source);
  output.connect(context.destination);
  source.start();
  const start = performance.now();
  const result = await context.startRendering();
  const seconds = (performance.now() - start) / 1000;

  const [clean, speech] = [0, 1].map((i) => result.getChannelData(i).subarray(delay, delay + buffer.length));
  const chart = { noisy: peaks(buffer.getChannelData(0)), clean: peaks(clean), speech: peaks(speech) };
  draw(chart);
  const spoken = (chart.speech.filter((probability) => probability > 0.5).length * FRAME) / RATE;
  $("probability").value = `${spoken.toFixed(1)} s above one half`;
  offer($("original"), file);
  offer($("denoised"), wavFile(clean));
  $("save").href = $("denoised").src;
  $("results").hidden = false;
  say(`Denoised ${buffer.duration.toFixed(1)} s of ${file.name} in ${seconds.toFixed(2)} s.`);
}

// ---- The microphone

let stopMicrophone = null;

// Gives a function that reads the peak of one output's latest frame.
function meter(node, output) {
  const analyser = new AnalyserNode(node.context, { fftSize: FRAME });
  const samples = new Float32Array(FRAME);
  node.connect(analyser, output);
  return () => {
    analyser.getFloatTimeDomainData(samples);
    return peak(samples);
  };
}

async function startMicrophone() {
  const audio = { noiseSuppression: false, echoCancellation: false, autoGainControl: false };
  const mediaStream = await navigator.mediaDevices.getUserMedia({ audio });
  const context = new AudioContext({ sampleRate: RATE });
  let timer;
  stopMicrophone = () => {
    clearInterval(timer);
    for (const track of mediaStream.getTracks()) track.stop();
    context.close();
    stopMicrophone = null;
    say("The microphone is off.");
  };

  const source = new MediaStreamAudioSourceNode(context, { mediaStream });
  const { output, delay } = await denoise(source);
  const channels = output.connect(new ChannelSplitterNode(context, { numberOfOutputs: 2 }));
  const volume = new GainNode(context, { gain: Number($("listen").checked) });
  channels.connect(volume, 0).connect(context.destination);
  $("listen").onchange = () => (volume.gain.value = Number($("listen").checked));

  const delayed = source.connect(new DelayNode(context, { delayTime: delay / RATE }));
  const meters = { noisy: meter(delayed, 0), clean: meter(channels, 0), speech: meter(channels, 1) };
  const chart = Object.fromEntries(Object.keys(meters).map((key) => [key, Array(LIVE_FRAMES).fill(0)]));
  timer = setInterval(() => {
    for (const key in meters) chart[key] = [...chart[key].slice(1), meters[key]()];
    $("probability").value = chart.speech.at(-1).toFixed(2);
    draw(chart);
  }, (1000 * FRAME) / RATE);
  say(`Listening. The models add a delay of ${(1000 * delay) / RATE} ms.`);
}

// ---- The controls, which wait for each other

async function attempt(failure, action) {
  $("file").disabled = $("microphone").disabled = $("results").hidden = true;
  stopMicrophone?.();
  try {
    await action();
  } catch (error) {
    stopMicrophone?.();
    say(`${failure}: ${error.message}`, true);
  }
  $("microphone").textContent = stopMicrophone ? "Stop the microphone" : "Use the microphone";
  $("file").disabled = $("microphone").disabled = false;
}

$("file").onchange = () => {
  const [file] = $("file").files;
  if (file) attempt(`Cannot denoise ${file.name}`, () => denoiseFile(file));
};
$("microphone").onclick = () =>
  attempt("Cannot use the microphone", stopMicrophone ? () => {} : startMicrophone);
