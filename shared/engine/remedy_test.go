package engine

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fleetward/fleetward/shared/config"
)

func TestOnlyTheTaintedInstancesAreReplaced(t *testing.T) {
	for count, want := range map[int]int{1: 1, 6: 6, 5000: 100} {
		var instances []string
		for i := range count {
			instances = append(instances, fmt.Sprintf("i-%017x", i))
		}
		remedy := describer{entry: config.Cluster{Name: "a.example.com"}}.replacement(instances)
		saysMore := strings.Contains(remedy, fmt.Sprint(count-want, " more"))
		if strings.Count(remedy, "kops ") != want || strings.Count(remedy, "kops delete instance i-") != want || saysMore != (count > want) {
			t.Errorf("%d instances: %.300s", count, remedy)
		}
	}
}
