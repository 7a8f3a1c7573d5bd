package dev.slotrun.app.tenants;

import dev.slotrun.app.cli.Subcommands;
import dev.slotrun.app.cli.Terminal;
import dev.slotrun.app.cli.Values;
import dev.slotrun.base.JsonText;
import dev.slotrun.tenants.Quota;
import dev.slotrun.upkeep.Site;
import java.io.IOException;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** {@code slotrun quota}. */
@Command(description = "Holds single users to less than the service allows.")
public final class QuotaCommand extends Subcommands {
    @Command(
            description = "Sets the quotas that are named, and keeps the rest. `none` lifts one.",
            sortOptions = false,
            usageHelpWidth = 100)
    void set(
            @Option(names = "--user", paramLabel = "ID", required = true, description = "Whose quotas.") String user,
            @Option(names = "--max-commands", paramLabel = "N", description = "Running commands, on each machine.")
                    @Nullable
                    String commands,
            @Option(names = "--max-runs", paramLabel = "N", description = "Unfinished runs of Relays.") @Nullable
                    String runs,
            @Option(names = "--max-stored", paramLabel = "SIZE", description = "Stored bytes, of artifacts and runs.")
                    @Nullable
                    String stored,
            @Mixin SiteOptions options)
            throws IOException {
        if (commands == null && runs == null && stored == null) {
            throw new IllegalArgumentException("no quota is named; pass --max-commands, --max-runs or --max-stored");
        }
        try (Site site = options.open(null)) {
            Quota before = site.tenants().standing().quotaOf(user);
            var quota = new Quota(
                    commands == null ? before.commands() : count("--max-commands", commands, 1),
                    runs == null ? before.runs() : count("--max-runs", runs, 0),
                    stored == null
                            ? before.storedBytes()
                            : stored.equals("none") ? Long.MAX_VALUE : Values.bytes("--max-stored", stored));
            site.tenants().standing().setQuota(user, quota);
            SiteOptions.audit(site.tenants(), "quota.set", "user", user, "quota", quota.fields());
            Terminal.printJson(shown(user, quota));
        }
    }

    @Command(description = "Lists the users who have a quota.")
    void list(@Mixin SiteOptions options) throws IOException {
        try (Site site = options.open(null)) {
            Terminal.printJson(JsonText.object(
                    "quotas",
                    site.tenants().standing().quotas().entrySet().stream()
                            .map(one -> shown(one.getKey(), one.getValue()))
                            .toList()));
        }
    }

    private static Map<String, Object> shown(String user, Quota quota) {
        Map<String, Object> fields = JsonText.object("user", user);
        fields.putAll(quota.fields());
        return fields;
    }

    private static int count(String flag, String typed, int least) {
        if (typed.equals("none")) {
            return Integer.MAX_VALUE;
        }
        if (!typed.matches("[0-9]{1,9}") || Integer.parseInt(typed) < least) {
            throw new IllegalArgumentException(
                    "%s %s is not a quota; use %d or more, or none".formatted(flag, typed, least));
        }
        return Integer.parseInt(typed);
    }
}
