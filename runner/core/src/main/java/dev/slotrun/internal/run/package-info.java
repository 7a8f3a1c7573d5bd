/** The life of a command, from its turn to its report. Start at {@link dev.slotrun.internal.run.Execution}. */
package dev.slotrun.internal.run;
