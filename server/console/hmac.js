// HMAC-SHA256 (RFC 2104 and FIPS 180-4). A page on plain HTTP has no crypto.subtle.

const BLOCK_BYTES = 64;

const PRIMES = [];
for (let n = 2; PRIMES.length < 64; n++) if (PRIMES.every((prime) => n % prime)) PRIMES.push(n);

// The standard's constants are the first 32 bits of the fractions of these roots.
const fractionBits = (root) => (root % 1) * 2 ** 32;
const INITIAL = Uint32Array.from(PRIMES.slice(0, 8), (prime) => fractionBits(Math.sqrt(prime)));
const ROUNDS = Uint32Array.from(PRIMES, (prime) => fractionBits(Math.cbrt(prime)));

const rotate = (word, bits) => (word >>> bits) | (word << (32 - bits));

function schedule(view, offset) {
  const words = new Uint32Array(64);
  for (let t = 0; t < 16; t++) words[t] = view.getUint32(offset + 4 * t);
  for (let t = 16; t < 64; t++) {
    const [far, near] = [words[t - 15], words[t - 2]];
    words[t] = words[t - 16] + (rotate(far, 7) ^ rotate(far, 18) ^ (far >>> 3)) +
      words[t - 7] + (rotate(near, 17) ^ rotate(near, 19) ^ (near >>> 10));
  }
  return words;
}

function compress(state, words) {
  let working = state;
  words.forEach((word, t) => {
    const [a, b, c, d, e, f, g, h] = working;
    const first = h + (rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25)) + ((e & f) ^ (~e & g)) + ROUNDS[t] + word;
    const second = (rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
    working = Uint32Array.of(first + second, a, b, c, d + first, e, f, g);
  });
  return state.map((word, index) => word + working[index]);
}

function sha256(message) {
  const padded = new Uint8Array(Math.ceil((message.length + 9) / BLOCK_BYTES) * BLOCK_BYTES);
  const view = new DataView(padded.buffer);
  padded.set([...message, 0x80]);
  view.setBigUint64(padded.length - 8, BigInt(8 * message.length));
  let state = INITIAL;
  for (let offset = 0; offset < padded.length; offset += BLOCK_BYTES) state = compress(state, schedule(view, offset));
  return Uint8Array.from([...state].flatMap((word) => [word >>> 24, word >>> 16, word >>> 8, word]));
}

/** @type {(key: Uint8Array, message: Uint8Array) => Uint8Array} */
export function hmacSha256(key, message) {
  const block = new Uint8Array(BLOCK_BYTES);
  block.set(key.length > BLOCK_BYTES ? sha256(key) : key);
  const keyed = (pad, bytes) => sha256([...block.map((byte) => byte ^ pad), ...bytes]);
  return keyed(0x5c, keyed(0x36, message));
}
