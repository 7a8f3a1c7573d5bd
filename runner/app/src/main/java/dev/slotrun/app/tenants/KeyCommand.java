package dev.slotrun.app.tenants;

import dev.slotrun.app.cli.Subcommands;
import dev.slotrun.app.cli.Terminal;
import dev.slotrun.app.cli.Values;
import dev.slotrun.base.JsonText;
import dev.slotrun.e2b.ApiKeys;
import dev.slotrun.tenants.Key;
import dev.slotrun.tenants.Keys;
import dev.slotrun.upkeep.Site;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** {@code slotrun key}. */
@Command(description = "Makes and revokes the keys with which users call the service. It follows at once.")
public final class KeyCommand extends Subcommands {
    @Command(description = "Prints a new key and its id. The key cannot be shown again.", usageHelpWidth = 100)
    void create(
            @Option(names = "--user", paramLabel = "ID", required = true, description = "Whose key it is.") String user,
            @Option(
                            names = "--relay",
                            paramLabel = "ID",
                            description = "A Relay that it reaches; repeatable. Default: all.")
                    @Nullable
                    List<String> relays,
            @Option(names = "--expires", paramLabel = "AGE", description = "Such as 12h or 90d. Default: never.")
                    @Nullable
                    String expires,
            @Mixin SiteOptions options)
            throws IOException {
        Duration lifetime = expires == null ? null : Values.age("--expires", expires);
        if (relays != null && relays.stream().anyMatch(String::isBlank)) {
            throw new IllegalArgumentException("--relay is empty; give the id in the Relay's workflow.json");
        }
        try (Site site = options.open(null)) {
            site.tenants().standing().requireStaying(user);
            Keys.Made made =
                    site.tenants().keys().create(user, Objects.requireNonNullElse(relays, List.of()), false, lifetime);
            SiteOptions.audit(
                    site.tenants(),
                    "key.create",
                    "user",
                    user,
                    "key_id",
                    made.key().id());
            Terminal.printJson(JsonText.object("id", made.key().id(), "key", made.text()));
        }
    }

    @Command(description = "Lists the keys that have not been revoked, E2B's too.")
    void list(
            @Option(names = "--user", paramLabel = "ID", description = "Only this user's.") @Nullable String user,
            @Mixin SiteOptions options)
            throws IOException {
        try (Site site = options.open(null)) {
            Terminal.printJson(JsonText.object(
                    "keys",
                    keysOf(site, options).all().stream()
                            .filter(key -> key.revokedAt() == null && (user == null || user.equals(key.user())))
                            .map(KeyCommand::shown)
                            .toList()));
        }
    }

    @Command(description = "Revokes a key for good.")
    void revoke(
            @Parameters(paramLabel = "ID", description = "As `key create` and `key list` show it.") String id,
            @Mixin SiteOptions options)
            throws IOException {
        try (Site site = options.open(null)) {
            Key key = keysOf(site, options).revoke(id);
            SiteOptions.audit(site.tenants(), "key.revoke", "user", key.user(), "key_id", key.id());
            Terminal.printJson(shown(key));
        }
    }

    private static Keys keysOf(Site site, SiteOptions options) throws IOException {
        if (!site.tenants().isShared()) {
            var _ = ApiKeys.open(options.stateDir(), site.tenants().keys());
        }
        return site.tenants().keys();
    }

    private static Map<String, Object> shown(Key key) {
        Map<String, Object> fields = JsonText.object(
                "id", key.id(), "user", key.user(), "works", key.works(), "created_at", key.createdAt());
        if (!key.relays().isEmpty()) {
            fields.put("relays", key.relays());
        }
        if (key.onlyE2b()) {
            fields.put("only_e2b", true);
        }
        if (key.expiresAt() != null) {
            fields.put("expires_at", key.expiresAt());
        }
        return fields;
    }
}
