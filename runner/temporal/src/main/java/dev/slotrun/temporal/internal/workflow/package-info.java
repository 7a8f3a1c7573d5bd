/** The workflow, and all that its histories hold. */
package dev.slotrun.temporal.internal.workflow;
