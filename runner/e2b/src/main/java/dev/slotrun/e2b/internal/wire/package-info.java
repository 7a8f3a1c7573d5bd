/** Messages: a client's JSON, an agent's frames, and refusals. Each is bounded before it is parsed. */
package dev.slotrun.e2b.internal.wire;
