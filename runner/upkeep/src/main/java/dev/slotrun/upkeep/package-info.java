/** What spans all of a service's stores: a user's account of them, freeing them, and their backup. It works beside a running service. */
package dev.slotrun.upkeep;
