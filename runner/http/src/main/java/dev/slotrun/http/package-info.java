/**
 * The one HTTP layer: listening, routes, authentication, deadlines, body budgets and the shapes of refusals. It knows
 * no route of its own. Shared between Slotrun's own modules; not part of the public API.
 */
package dev.slotrun.http;
