/** The worker's side: one attempt of a step, with the run's files fetched before it and stored after it. */
package dev.slotrun.temporal.internal.worker;
