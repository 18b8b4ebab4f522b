package aws

import "testing"

// Any customer chooses the labels before these, and must not change what a request there is signed for.
func FuzzCustomersLabelsNameNoService(f *testing.F) {
	f.Add("sts")
	f.Add("s3-eu-west-1.dualstack.iam-fips.us-west-2")
	f.Fuzz(func(t *testing.T, labels string) {
		for suffix, want := range map[string]string{
			".s3.amazonaws.com":                    "s3",
			".s3.us-east-1.amazonaws.com":          "s3",
			".s3-us-east-1.amazonaws.com":          "s3",
			".execute-api.us-east-1.amazonaws.com": "execute-api",
			".lambda-url.us-east-1.on.aws":         "lambda-url",
			".us-east-1.es.amazonaws.com":          "es",
			".us-east-1.elb.amazonaws.com":         "elb",
		} {
			if got := EndpointOf(labels + suffix); got.Service != want || got.Region != EndpointOf(suffix).Region {
				t.Errorf("%q is %+v", labels+suffix, got)
			}
		}
	})
}
