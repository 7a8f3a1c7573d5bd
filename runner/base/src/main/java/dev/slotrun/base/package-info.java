/** Mechanisms that every module shares, each in one place. It knows nothing of steps, Relays or sandboxes. */
package dev.slotrun.base;
