/**
 * Serves E2B's protocol. The service speaks HTTP, checks keys and tokens, and keeps the records. The root launcher
 * starts each sandbox, and an agent inside it runs its commands and touches its files. The service opens no path of a
 * sandbox's, and distrusts what an agent says.
 */
package dev.slotrun.e2b;
