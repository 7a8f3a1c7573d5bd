package dev.slotrun.app.upkeep;

import dev.slotrun.app.cli.Subcommands;
import dev.slotrun.app.cli.Terminal;
import dev.slotrun.app.tenants.SiteOptions;
import dev.slotrun.base.JsonText;
import dev.slotrun.upkeep.Freeing;
import dev.slotrun.upkeep.Site;
import java.io.IOException;
import java.util.Map;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Parameters;

/** {@code slotrun user}. */
@Command(description = "Deletes users.")
public final class UserCommand extends Subcommands {
    @Command(
            description = "Ends a user's work, and deletes their keys, secrets, runs, artifacts, sandboxes and usage.",
            footer = "%nExits with 1 if something is left. The user then stays refused, until this is run again.",
            usageHelpWidth = 100)
    int delete(@Parameters(paramLabel = "ID") String user, @Mixin DocsOption docs, @Mixin SiteOptions options)
            throws IOException, InterruptedException {
        try (Site site = options.open(docs.given())) {
            Freeing.Deletion done = new Freeing(site).deleteUser(user);
            Map<String, Object> shown = JsonText.object(
                    "user",
                    user,
                    "deleted",
                    done.left().isEmpty(),
                    "keys",
                    done.revoked().size(),
                    "runs",
                    done.runs());
            done.revoked()
                    .forEach(key -> SiteOptions.audit(site.tenants(), "key.revoke", "user", user, "key_id", key.id()));
            SiteOptions.audit(
                    site.tenants(),
                    "user.delete",
                    "user",
                    user,
                    "runs",
                    done.runs(),
                    "finished",
                    done.left().isEmpty());
            done.left()
                    .forEach(what -> System.err.printf(
                            "slotrun: user '%s' is refused, but not deleted yet: %s; then run this again%n",
                            user, what));
            shown.putAll(GcCommand.shown(done.report()));
            Terminal.printJson(shown);
            return done.left().isEmpty() ? 0 : 1;
        }
    }
}
