package dev.slotrun.app.e2b;

import dev.slotrun.app.cli.CommonOptions;
import dev.slotrun.e2b.ApiKeys;
import java.io.IOException;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** {@code slotrun e2b-key}. */
@Command(description = "Makes and revokes the API keys of the E2B port. A running service follows at once.")
public final class KeyCommand {
    @Option(
            names = {"-h", "--help"},
            usageHelp = true,
            description = "Show this help.")
    boolean help;

    @Command(description = "Prints a new key for an owner. It replaces the owner's old one.")
    void create(@Parameters(paramLabel = "OWNER") String owner, @Mixin CommonOptions common) throws IOException {
        try (ApiKeys keys = ApiKeys.open(common.stateDir())) {
            System.out.println(keys.create(owner));
        }
    }

    @Command(description = "Lists the owners who have a key.")
    void list(@Mixin CommonOptions common) throws IOException {
        try (ApiKeys keys = ApiKeys.open(common.stateDir())) {
            keys.owners().forEach(System.out::println);
        }
    }

    @Command(description = "Revokes an owner's key. The owner's sandboxes, snapshots and volumes stay.")
    void revoke(@Parameters(paramLabel = "OWNER") String owner, @Mixin CommonOptions common) throws IOException {
        try (ApiKeys keys = ApiKeys.open(common.stateDir())) {
            keys.revoke(owner);
        }
    }
}
