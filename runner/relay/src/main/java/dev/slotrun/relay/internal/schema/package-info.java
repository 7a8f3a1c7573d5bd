/**
 * Checks values against JSON Schemas. Both come from users, and the check runs inside the service, so it builds no tree
 * of the value, keeps few errors, and can be stopped at any point.
 */
package dev.slotrun.relay.internal.schema;
