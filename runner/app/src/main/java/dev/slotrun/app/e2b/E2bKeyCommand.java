package dev.slotrun.app.e2b;

import dev.slotrun.app.cli.CommonOptions;
import dev.slotrun.app.cli.Subcommands;
import dev.slotrun.app.tenants.SiteOptions;
import dev.slotrun.e2b.ApiKeys;
import dev.slotrun.tenants.Tenants;
import dev.slotrun.upkeep.StateOwner;
import java.io.IOException;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Parameters;

/** {@code slotrun e2b-key}. */
@Command(description = "Makes and revokes keys that work on the E2B port alone. A running service follows at once.")
public final class E2bKeyCommand extends Subcommands {
    @Command(description = "Prints a new key for an owner. It replaces the owner's old one.")
    void create(@Parameters(paramLabel = "OWNER") String owner, @Mixin CommonOptions common) throws IOException {
        System.out.println(open(common).create(owner).text());
    }

    @Command(description = "Lists the owners who have a key.")
    void list(@Mixin CommonOptions common) throws IOException {
        open(common).owners().forEach(System.out::println);
    }

    @Command(description = "Revokes an owner's key. The owner's sandboxes, snapshots and volumes stay.")
    void revoke(@Parameters(paramLabel = "OWNER") String owner, @Mixin CommonOptions common) throws IOException {
        open(common).revoke(owner);
    }

    private static ApiKeys open(CommonOptions common) throws IOException {
        StateOwner.become(common.stateDir());
        Tenants tenants = Tenants.inStateFolder(common.stateDir(), System.getenv());
        return ApiKeys.open(common.stateDir(), tenants.keys())
                .telling((action, key) -> SiteOptions.audit(tenants, action, "user", key.user(), "key_id", key.id()));
    }
}
