/** The service's side: it records runs, starts their workflows and reads their journals. */
package dev.slotrun.temporal.internal.service;
