package e2e

import "testing"

func TestDeployPutsBackWhatWasUninstalledEverywhere(t *testing.T) {
	t.Parallel()
	f := startShopFleet(t)
	f.addEnv(t, "dev", 1, hasShop, "channel: rapid")
	f.create(t, "v1", "--wait").Exits(t, 0)
	f.do(t, "app uninstall shop --yes").Exits(t, 0)

	f.do(t, "app deploy shop --wait").Exits(t, 0)
	f.wantAt(t, "v1", "dev")
}

func TestAReleaseThatIsRefusedOnTheSpotExitsWithThree(t *testing.T) {
	t.Parallel()
	f := startShopFleet(t)
	f.addEnv(t, "one", 1, hasShop, "")
	f.envs["twin"] = f.envs["one"]
	f.addEnv(t, "twin", 1, hasShop, "")

	f.publish(t, "v1").Exits(t, 3).Says(t, "same namespace")
}
