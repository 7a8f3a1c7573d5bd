/**
 * Owners' templates, and their builds. Each step runs in a sandbox of its own, whose files become one more layer, so
 * neither the service nor the launcher ever unpacks what a user or a registry sent.
 */
package dev.slotrun.e2b.internal.templates;
