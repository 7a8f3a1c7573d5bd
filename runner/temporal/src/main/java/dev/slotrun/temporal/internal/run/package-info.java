/** What the shared store holds of runs and releases. */
package dev.slotrun.temporal.internal.run;
