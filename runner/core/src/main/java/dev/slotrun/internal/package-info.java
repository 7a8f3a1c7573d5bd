/** Shared between Slotrun's own modules. Not part of the public API: it changes without notice. */
package dev.slotrun.internal;
