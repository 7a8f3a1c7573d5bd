/**
 * The way out for sandboxes whose rules name domains. Their filter turns ports 80 and 443 to the agent, which hands each
 * connection to the service. While the service is away, those ports lead nowhere.
 */
package dev.slotrun.e2b.internal.proxy;
