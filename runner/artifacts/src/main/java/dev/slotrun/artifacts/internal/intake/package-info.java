/** Turns folders and archives into artifacts, and proves that an export would come back the same. */
package dev.slotrun.artifacts.internal.intake;
