# Why each mutant of mutants.py that is not caught survives. Model-labelled, from reading the code.
# An entry matches by the mutated `lines` of the submission, or by a `text` in the mutated line.

- in: grid_split
  mutation: shrink an array
  text: f32x4 runs[(Config::splits) - 1]
  harmless: true
  why: With these parameters every second mailbox is unused, and the overrun lands exactly there.

- in: grid_split
  mutation: drop a fence
  lines: [214]
  harmless: true
  why: It acquires LDS alone, just after a barrier, and needs no instruction of its own.

- in: grid_split
  mutation: drop an initialiser
  text: uint32_t ticket;
  harmless: true
  why: Only lane 0 is read, and that lane sets it.

- in: entry_721028
  mutation: drop an initialiser
  lines: [149, 420, 505]
  harmless: true
  why: It is left unset only in rows past m, which are never stored.

- in: entry_721028
  mutation: drop an initialiser
  lines: [161, 162, 432, 433, 517, 518]
  harmless: true
  why: It is left unset only in columns past n, which are never stored.

- in: entry_721028
  mutation: drop an initialiser
  lines: [580]
  harmless: true
  why: Only lane 0 is read, and that lane sets it.

- in: entry_568320
  mutation: drop an initialiser
  lines: [110]
  harmless: true
  why: Line 768 zeroes the accumulators that are used.

- in: entry_568320
  mutation: drop an initialiser
  lines: [508, 568]
  harmless: true
  why: It is left unset only in rows past m or columns past n, which are never stored.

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
