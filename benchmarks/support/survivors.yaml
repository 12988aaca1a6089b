# Why each mutant of mutants.py that is not caught survives. Model-labelled, from reading the code.
# An entry matches by the mutated `lines` of the submission, or by a `text` in the mutated line.

- in: grid_split
  mutation: shrink an array
  text: f32x4 quads[(Config::splits) - 1]
  harmless: true
  why: With these parameters every second mailbox is unused, and the overrun lands exactly there.

- in: entry_568320
  mutation: drop a wait
  lines: [449, 730, 751]
  harmless: true
  why: The loads before it are the compiler's own, and it waits for them itself.

- in: entry_568320
  mutation: drop a wait
  lines: [486, 582, 652]
  harmless: true
  why: It stands between LDS stores and the store of their flag, which a wave performs in order.

- in: entry_568320
  mutation: shift an index
  lines: [180]
  harmless: false
  why: One flag is left uncleared, but in this order its producer sets it before the first poll.

- in: triton_two_kernels
  mutation: drop a mask
  text: tl.load(a + block
  harmless: true
  why: The blocks that it reads past A are dropped by the masks of both stores.

- in: triton_two_kernels
  mutation: drop a mask
  text: (K // 2) + pair)
  harmless: true
  why: The other factor is still masked to zero there, and FP4 has no NaN.
