/** Tells a command's own {@code result.json} from an earlier one, and from another command's. */
package dev.slotrun.staging.internal.results;
