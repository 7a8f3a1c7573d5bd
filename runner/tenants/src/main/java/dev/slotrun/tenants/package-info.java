/**
 * What each user has beside their work: keys, secrets, a quota and usage. All of it lies in one {@link
 * dev.slotrun.artifacts.Storage}, so a single machine and a cluster share the code, and a command changes it beside any
 * number of services.
 */
package dev.slotrun.tenants;
