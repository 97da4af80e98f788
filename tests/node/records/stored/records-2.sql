-- Two phantom studies, one of them reviewed, as release 0.1.0 stored them. Never edit this file.
BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('2');
CREATE TABLE api_tokens (
	name TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	expires_at DATETIME NOT NULL, 
	PRIMARY KEY (name), 
	UNIQUE (digest)
);
CREATE TABLE archive_studies (
	uid TEXT NOT NULL, 
	silent BOOLEAN NOT NULL, 
	retrieved BOOLEAN NOT NULL, 
	PRIMARY KEY (uid)
);
CREATE TABLE audit (
	id INTEGER NOT NULL, 
	at DATETIME NOT NULL, 
	actor TEXT NOT NULL, 
	action TEXT NOT NULL, 
	study_id INTEGER, 
	detail TEXT NOT NULL, 
	PRIMARY KEY (id), 
	FOREIGN KEY(study_id) REFERENCES studies (id)
);
INSERT INTO "audit" VALUES(1,'2027-01-02 07:07:55.636210','DEMOPACS@127.0.0.1','sent',1,'1.2.826.0.1.3680043.8.498.77550426263739416831323652995659255828');
INSERT INTO "audit" VALUES(2,'2027-01-02 07:07:55.703088','DEMOPACS@127.0.0.1','sent',1,'1.2.826.0.1.3680043.8.498.88372228567659335478226970511035322219');
INSERT INTO "audit" VALUES(3,'2027-01-02 07:07:55.747466','DEMOPACS@127.0.0.1','sent',1,'1.2.826.0.1.3680043.8.498.13336261247363655627260300715910610043');
INSERT INTO "audit" VALUES(4,'2027-01-02 07:07:55.819719','DEMOPACS@127.0.0.1','sent',1,'1.2.826.0.1.3680043.8.498.51669868981907849868021771225346452167');
INSERT INTO "audit" VALUES(5,'2027-01-02 07:07:55.870919','DEMOPACS@127.0.0.1','sent',2,'1.2.826.0.1.3680043.8.498.64531279400246357110898913992126348379');
INSERT INTO "audit" VALUES(6,'2027-01-02 07:07:59.494065','pacs','received',1,'sr 2.25.213691940479091774775494553360740894741');
INSERT INTO "audit" VALUES(7,'2027-01-02 07:07:59.499272','pacs','received',1,'cad 2.25.84436295838427692794828983187646296889');
INSERT INTO "audit" VALUES(8,'2027-01-02 07:07:59.499949','pacs','received',1,'summary 2.25.96226049301630176321292967482584445351');
INSERT INTO "audit" VALUES(9,'2027-01-02 07:07:59.500494','pacs','received',2,'sr 2.25.53820021277031936237332294979338814917');
INSERT INTO "audit" VALUES(10,'2027-01-02 07:07:59.500968','pacs','received',2,'summary 2.25.204715114295376126375054457557068005304');
INSERT INTO "audit" VALUES(11,'2027-01-02 07:07:59.849069','ann','reviewed',1,'density: d');
INSERT INTO "audit" VALUES(12,'2027-01-02 07:08:00.318433','pacs','received',1,'sr 2.25.244933979336646959719279200773584518148');
INSERT INTO "audit" VALUES(13,'2027-01-02 07:08:00.319499','pacs','received',1,'cad 2.25.13967647964843482157291953958628813983');
INSERT INTO "audit" VALUES(14,'2027-01-02 07:08:00.320147','pacs','received',1,'summary 2.25.23407053346400906276760682139310393800');
INSERT INTO "audit" VALUES(15,'2027-01-02 07:08:00.644355','senonode','added-user',NULL,'ann');
INSERT INTO "audit" VALUES(16,'2027-01-02 07:08:00.673651','retention','deleted',1,'');
INSERT INTO "audit" VALUES(17,'2027-01-02 07:08:00.716258','retention','deleted',2,'');
CREATE TABLE deliveries (
	id INTEGER NOT NULL, 
	study_id INTEGER NOT NULL, 
	result_id INTEGER NOT NULL, 
	report_id INTEGER, 
	destination TEXT NOT NULL, 
	topic TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	state TEXT NOT NULL, 
	attempts INTEGER NOT NULL, 
	queued_at DATETIME NOT NULL, 
	due_at DATETIME NOT NULL, 
	delivered_at DATETIME, 
	error TEXT, 
	PRIMARY KEY (id), 
	FOREIGN KEY(report_id) REFERENCES reports (id), 
	FOREIGN KEY(result_id) REFERENCES results (id), 
	FOREIGN KEY(study_id) REFERENCES studies (id)
);
INSERT INTO "deliveries" VALUES(1,1,1,1,'pacs','density','sr','delivered',1,'2027-01-02 07:07:58.516529','2027-01-02 07:07:58.516529','2027-01-02 07:07:59.493530',NULL);
INSERT INTO "deliveries" VALUES(2,1,1,3,'pacs','density','cad','delivered',1,'2027-01-02 07:07:58.516529','2027-01-02 07:07:58.516529','2027-01-02 07:07:59.498904',NULL);
INSERT INTO "deliveries" VALUES(3,1,1,2,'pacs','density','summary','delivered',1,'2027-01-02 07:07:58.516529','2027-01-02 07:07:58.516529','2027-01-02 07:07:59.499693',NULL);
INSERT INTO "deliveries" VALUES(4,2,2,4,'pacs','lesion','sr','delivered',1,'2027-01-02 07:07:59.097053','2027-01-02 07:07:59.097053','2027-01-02 07:07:59.500288',NULL);
INSERT INTO "deliveries" VALUES(5,2,2,5,'pacs','lesion','summary','delivered',1,'2027-01-02 07:07:59.097053','2027-01-02 07:07:59.097053','2027-01-02 07:07:59.500827',NULL);
INSERT INTO "deliveries" VALUES(6,1,3,6,'pacs','density','sr','delivered',1,'2027-01-02 07:07:59.847826','2027-01-02 07:07:59.847826','2027-01-02 07:08:00.317644',NULL);
INSERT INTO "deliveries" VALUES(7,1,3,8,'pacs','density','cad','delivered',1,'2027-01-02 07:07:59.847826','2027-01-02 07:07:59.847826','2027-01-02 07:08:00.319193',NULL);
INSERT INTO "deliveries" VALUES(8,1,3,7,'pacs','density','summary','delivered',1,'2027-01-02 07:07:59.847826','2027-01-02 07:07:59.847826','2027-01-02 07:08:00.319976',NULL);
CREATE TABLE executors (
	id TEXT NOT NULL, 
	seen_at DATETIME NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE images (
	id INTEGER NOT NULL, 
	study_id INTEGER, 
	sop_class_uid TEXT NOT NULL, 
	sop_instance_uid TEXT NOT NULL, 
	patient_id TEXT NOT NULL, 
	sender TEXT NOT NULL, 
	received_at DATETIME NOT NULL, 
	file TEXT, 
	breast_declared BOOLEAN NOT NULL, 
	eligible BOOLEAN NOT NULL, 
	topic TEXT, 
	projection TEXT, 
	status TEXT NOT NULL, 
	reason_code TEXT, 
	reason TEXT, 
	PRIMARY KEY (id), 
	FOREIGN KEY(study_id) REFERENCES studies (id)
);
INSERT INTO "images" VALUES(1,1,'1.2.840.10008.5.1.4.1.1.1.2','1.2.826.0.1.3680043.8.498.77550426263739416831323652995659255828','PHANTOM-1','DEMOPACS','2027-01-02 07:07:55.573503',NULL,0,1,'density','RCC','analysed',NULL,NULL);
INSERT INTO "images" VALUES(2,1,'1.2.840.10008.5.1.4.1.1.1.2','1.2.826.0.1.3680043.8.498.88372228567659335478226970511035322219','PHANTOM-1','DEMOPACS','2027-01-02 07:07:55.681829',NULL,0,1,'density','LCC','analysed',NULL,NULL);
INSERT INTO "images" VALUES(3,1,'1.2.840.10008.5.1.4.1.1.1.2','1.2.826.0.1.3680043.8.498.13336261247363655627260300715910610043','PHANTOM-1','DEMOPACS','2027-01-02 07:07:55.745451',NULL,0,1,'density','RMLO','analysed',NULL,NULL);
INSERT INTO "images" VALUES(4,1,'1.2.840.10008.5.1.4.1.1.1.2','1.2.826.0.1.3680043.8.498.51669868981907849868021771225346452167','PHANTOM-1','DEMOPACS','2027-01-02 07:07:55.817863',NULL,0,1,'density','LMLO','analysed',NULL,NULL);
INSERT INTO "images" VALUES(5,2,'1.2.840.10008.5.1.4.1.1.6.1','1.2.826.0.1.3680043.8.498.64531279400246357110898913992126348379','PHANTOM-2','DEMOPACS','2027-01-02 07:07:55.842063',NULL,0,1,'lesion',NULL,'analysed',NULL,NULL);
CREATE TABLE login_attempts (
	id INTEGER NOT NULL, 
	name_digest TEXT NOT NULL, 
	address TEXT NOT NULL, 
	at DATETIME NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE logins (
	digest TEXT NOT NULL, 
	user_name TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	seen_at DATETIME NOT NULL, 
	PRIMARY KEY (digest), 
	FOREIGN KEY(user_name) REFERENCES users (name) ON DELETE CASCADE
);
CREATE TABLE reports (
	id INTEGER NOT NULL, 
	result_id INTEGER NOT NULL, 
	kind TEXT NOT NULL, 
	sop_class_uid TEXT NOT NULL, 
	sop_instance_uid TEXT NOT NULL, 
	series_instance_uid TEXT NOT NULL, 
	file TEXT, 
	PRIMARY KEY (id), 
	FOREIGN KEY(result_id) REFERENCES results (id)
);
INSERT INTO "reports" VALUES(1,1,'sr','1.2.840.10008.5.1.4.1.1.88.33','2.25.213691940479091774775494553360740894741','2.25.179876332192936717930451282871112825800',NULL);
INSERT INTO "reports" VALUES(2,1,'summary','1.2.840.10008.5.1.4.1.1.7','2.25.96226049301630176321292967482584445351','2.25.333270430955997218588712764939185292575',NULL);
INSERT INTO "reports" VALUES(3,1,'cad','1.2.840.10008.5.1.4.1.1.88.50','2.25.84436295838427692794828983187646296889','2.25.97758396882965392070068424509243039305',NULL);
INSERT INTO "reports" VALUES(4,2,'sr','1.2.840.10008.5.1.4.1.1.88.33','2.25.53820021277031936237332294979338814917','2.25.180955125494839438494205491111319130918',NULL);
INSERT INTO "reports" VALUES(5,2,'summary','1.2.840.10008.5.1.4.1.1.7','2.25.204715114295376126375054457557068005304','2.25.4138198612476325731163281411939902352',NULL);
INSERT INTO "reports" VALUES(6,3,'sr','1.2.840.10008.5.1.4.1.1.88.33','2.25.244933979336646959719279200773584518148','2.25.117659577919127153925977470776238836077',NULL);
INSERT INTO "reports" VALUES(7,3,'summary','1.2.840.10008.5.1.4.1.1.7','2.25.23407053346400906276760682139310393800','2.25.80749320868500542523308181937784800557',NULL);
INSERT INTO "reports" VALUES(8,3,'cad','1.2.840.10008.5.1.4.1.1.88.50','2.25.13967647964843482157291953958628813983','2.25.228695698328509975644791068075976944210',NULL);
CREATE TABLE results (
	id INTEGER NOT NULL, 
	study_id INTEGER NOT NULL, 
	topic TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	announced BOOLEAN NOT NULL, 
	review_json TEXT, 
	assessment_json TEXT NOT NULL, 
	PRIMARY KEY (id), 
	FOREIGN KEY(study_id) REFERENCES studies (id)
);
INSERT INTO "results" VALUES(1,1,'density','ef3c96500afb8c4c0c4079cb46f7ab788e414914b180edb8d074655a4776f43c','2027-01-02 07:07:58.516529',1,NULL,'{"study_instance_uid":"1.2.826.0.1.3680043.8.498.87405723026634174291408732333996985983","subject":{"patient_id":"PHANTOM-1","issuer":"","name":"PHANTOM^Number 1","birth_date":"1970-01-01","sex":"F","accession_number":"PHMG1","study_date":"2026-01-05"},"images":[{"name":"1.2.826.0.1.3680043.8.498.77550426263739416831323652995659255828","reference":{"sop_class_uid":"1.2.840.10008.5.1.4.1.1.1.2","sop_instance_uid":"1.2.826.0.1.3680043.8.498.77550426263739416831323652995659255828","series_instance_uid":"1.2.826.0.1.3680043.8.498.98910431645592041010631590052449401367"},"status":"analysed","reason":null,"topic":"density","scanner":"Synthetic Phantom generator","laterality":"R","rows":574,"columns":478,"frame_number":null,"view":{"laterality":"R","view":"CC","rois":[{"left":340.0,"top":288.5,"width":64.0,"height":63.86},{"left":276.0,"top":288.5,"width":64.0,"height":63.86},{"left":340.0,"top":224.64,"width":64.0,"height":63.86},{"left":276.0,"top":224.64,"width":64.0,"height":63.86}],"breast":{"left":197.0,"top":57.0,"width":281.0,"height":461.0},"density":{"category":"c","probabilities":[0.0015670855680638418,0.05313790093961401,0.48927382045801004,0.4560211930343121],"score":3.39974912095857},"raw_score":3.069024229773269},"scan":null},{"name":"1.2.826.0.1.3680043.8.498.88372228567659335478226970511035322219","reference":{"sop_class_uid":"1.2.840.10008.5.1.4.1.1.1.2","sop_instance_uid":"1.2.826.0.1.3680043.8.498.88372228567659335478226970511035322219","series_instance_uid":"1.2.826.0.1.3680043.8.498.98910431645592041010631590052449401367"},"status":"analysed","reason":null,"topic":"density","scanner":"Synthetic Phantom generator","laterality":"L","rows":574,"columns":478,"frame_number":null,"view":{"laterality":"L","view":"CC","rois":[{"left":70.0,"top":222.64,"width":64.0,"height":63.86},{"left":134.0,"top":222.64,"width":64.0,"height":63.86},{"left":70.0,"top":286.5,"width":64.0,"height":63.86},{"left":134.0,"top":286.5,"width":64.0,"height":63.86}],"breast":{"left":0.0,"top":57.0,"width":273.0,"height":461.0},"density":{"category":"d","probabilities":[0.0009076651014487958,0.031503640284452405,0.37603630302448543,0.5915523915896134],"score":3.5582334211022633},"raw_score":3.176210586379625},"scan":null},{"name":"1.2.826.0.1.3680043.8.498.13336261247363655627260300715910610043","reference":{"sop_class_uid":"1.2.840.10008.5.1.4.1.1.1.2","sop_instance_uid":"1.2.826.0.1.3680043.8.498.13336261247363655627260300715910610043","series_instance_uid":"1.2.826.0.1.3680043.8.498.98910431645592041010631590052449401367"},"status":"analysed","reason":null,"topic":"density","scanner":"Synthetic Phantom generator","laterality":"R","rows":574,"columns":478,"frame_number":null,"view":{"laterality":"R","view":"MLO","rois":[{"left":348.0,"top":314.41,"width":64.0,"height":63.88},{"left":284.0,"top":314.41,"width":64.0,"height":63.88},{"left":348.0,"top":378.29,"width":64.0,"height":63.89},{"left":284.0,"top":378.29,"width":64.0,"height":63.89}],"breast":{"left":200.0,"top":0.0,"width":278.0,"height":536.0},"density":{"category":"c","probabilities":[0.0032044117946345985,0.10276495539063757,0.6036061257928864,0.29042450702184136],"score":3.1812507280419347},"raw_score":2.9284729221625865},"scan":null},{"name":"1.2.826.0.1.3680043.8.498.51669868981907849868021771225346452167","reference":{"sop_class_uid":"1.2.840.10008.5.1.4.1.1.1.2","sop_instance_uid":"1.2.826.0.1.3680043.8.498.51669868981907849868021771225346452167","series_instance_uid":"1.2.826.0.1.3680043.8.498.98910431645592041010631590052449401367"},"status":"analysed","reason":null,"topic":"density","scanner":"Synthetic Phantom generator","laterality":"L","rows":574,"columns":478,"frame_number":null,"view":{"laterality":"L","view":"MLO","rois":[{"left":60.0,"top":318.41,"width":64.0,"height":63.88},{"left":124.0,"top":318.41,"width":64.0,"height":63.88},{"left":60.0,"top":382.29,"width":64.0,"height":63.88},{"left":124.0,"top":382.29,"width":64.0,"height":63.88}],"breast":{"left":0.0,"top":0.0,"width":259.0,"height":536.0},"density":{"category":"c","probabilities":[0.002568054552217869,0.08413213843836898,0.575095139957707,0.33820466705170615],"score":3.2489364195089014},"raw_score":2.9719973520180343},"scan":null}],"density":{"density":{"category":"c","probabilities":[0.0018500567094115183,0.062118343812630705,0.520866468111893,0.4151651313660648],"score":3.349346674134611},"left":{"category":"c","probabilities":[0.0015270624193779447,0.05185332437519896,0.48416362645328836,0.46245598675213473],"score":3.4075485375381795},"right":{"category":"c","probabilities":[0.0022412152977686617,0.07424564333406547,0.5541260544219138,0.3693870869462521],"score":3.2906590130166493},"raw_score":3.0364262725833786,"borderline":null,"sides_disagree":false,"provenance":{"model":"density-831a7d5c859b","calibration":null}},"alarm":null}');
INSERT INTO "results" VALUES(2,2,'lesion','4b65504a732520edd94b7ae951abb30c3e64f58c921d429bfb033619ce3cdb59','2027-01-02 07:07:59.097053',1,NULL,'{"study_instance_uid":"1.2.826.0.1.3680043.8.498.40174236180311658410102193531600010766","subject":{"patient_id":"PHANTOM-2","issuer":"","name":"PHANTOM^Number 2","birth_date":"1970-01-01","sex":"F","accession_number":"PHUS2","study_date":"2026-01-05"},"images":[{"name":"1.2.826.0.1.3680043.8.498.64531279400246357110898913992126348379","reference":{"sop_class_uid":"1.2.840.10008.5.1.4.1.1.6.1","sop_instance_uid":"1.2.826.0.1.3680043.8.498.64531279400246357110898913992126348379","series_instance_uid":"1.2.826.0.1.3680043.8.498.10342381462413397779400178294073095530"},"status":"analysed","reason":null,"topic":"lesion","scanner":"Synthetic Phantom generator","laterality":"L","rows":480,"columns":640,"frame_number":null,"view":null,"scan":{"lesions":[{"outline":[[223.24,209.04],[223.0,213.74],[223.48,218.42],[224.62,223.0],[226.1,227.49],[228.14,231.72],[231.05,235.43],[241.04,245.49],[244.71,248.46],[248.67,251.04],[252.81,253.3],[261.62,256.71],[266.16,258.03],[284.6,262.16],[303.29,265.0],[312.75,264.96],[322.11,263.99],[326.82,263.74],[331.48,263.0],[336.2,263.0],[345.51,261.38],[359.2,257.7],[372.46,252.7],[376.72,250.65],[381.12,248.92],[385.33,246.77],[389.18,244.04],[392.67,240.85],[395.83,237.35],[401.43,229.73],[403.87,225.69],[405.22,221.18],[405.8,216.5],[405.31,211.84],[403.69,202.53],[401.95,198.19],[399.01,194.53],[383.91,183.19],[380.03,180.52],[375.74,178.55],[371.3,176.94],[353.26,171.33],[339.6,167.54],[334.98,166.55],[330.29,166.0],[301.93,166.06],[283.24,168.89],[273.99,170.81],[269.44,172.1],[248.02,182.02],[243.91,184.35],[240.02,187.03],[236.41,190.08],[229.73,196.77],[226.61,200.32],[224.46,204.49]],"drawn_by_reader":false,"probability":0.008581792865039628,"impression":"benign","raw_score":-3.506603392680121,"size":{"long_axis_mm":15.917236402380452,"short_axis_mm":8.653908233521593,"depth_mm":10.273631840796021,"area_mm2":107.35006403487387},"shape":null,"orientation":"parallel","margin":null}],"scan_areas":[{"left":80.0,"top":48.0,"width":480.0,"height":402.0}],"frame":0,"provenance":{"model":"lesion-1d326848c3c9","calibration":null}}}],"density":null,"alarm":null}');
INSERT INTO "results" VALUES(3,1,'density','ef3c96500afb8c4c0c4079cb46f7ab788e414914b180edb8d074655a4776f43c','2027-01-02 07:07:59.847826',1,'{"reader":"Reader^Ann","organization":"Example","reviewed_at":"2027-01-02T07:07:59.510343Z","category":"d","impression":null,"edits":{"rois":{},"outlines":{},"frame_numbers":{}},"adjusted":null}','{"study_instance_uid":"1.2.826.0.1.3680043.8.498.87405723026634174291408732333996985983","subject":{"patient_id":"PHANTOM-1","issuer":"","name":"PHANTOM^Number 1","birth_date":"1970-01-01","sex":"F","accession_number":"PHMG1","study_date":"2026-01-05"},"images":[{"name":"1.2.826.0.1.3680043.8.498.77550426263739416831323652995659255828","reference":{"sop_class_uid":"1.2.840.10008.5.1.4.1.1.1.2","sop_instance_uid":"1.2.826.0.1.3680043.8.498.77550426263739416831323652995659255828","series_instance_uid":"1.2.826.0.1.3680043.8.498.98910431645592041010631590052449401367"},"status":"analysed","reason":null,"topic":"density","scanner":"Synthetic Phantom generator","laterality":"R","rows":574,"columns":478,"frame_number":null,"view":{"laterality":"R","view":"CC","rois":[{"left":340.0,"top":288.5,"width":64.0,"height":63.86},{"left":276.0,"top":288.5,"width":64.0,"height":63.86},{"left":340.0,"top":224.64,"width":64.0,"height":63.86},{"left":276.0,"top":224.64,"width":64.0,"height":63.86}],"breast":{"left":197.0,"top":57.0,"width":281.0,"height":461.0},"density":{"category":"c","probabilities":[0.0015670855680638418,0.05313790093961401,0.48927382045801004,0.4560211930343121],"score":3.39974912095857},"raw_score":3.069024229773269},"scan":null},{"name":"1.2.826.0.1.3680043.8.498.88372228567659335478226970511035322219","reference":{"sop_class_uid":"1.2.840.10008.5.1.4.1.1.1.2","sop_instance_uid":"1.2.826.0.1.3680043.8.498.88372228567659335478226970511035322219","series_instance_uid":"1.2.826.0.1.3680043.8.498.98910431645592041010631590052449401367"},"status":"analysed","reason":null,"topic":"density","scanner":"Synthetic Phantom generator","laterality":"L","rows":574,"columns":478,"frame_number":null,"view":{"laterality":"L","view":"CC","rois":[{"left":70.0,"top":222.64,"width":64.0,"height":63.86},{"left":134.0,"top":222.64,"width":64.0,"height":63.86},{"left":70.0,"top":286.5,"width":64.0,"height":63.86},{"left":134.0,"top":286.5,"width":64.0,"height":63.86}],"breast":{"left":0.0,"top":57.0,"width":273.0,"height":461.0},"density":{"category":"d","probabilities":[0.0009076651014487958,0.031503640284452405,0.37603630302448543,0.5915523915896134],"score":3.5582334211022633},"raw_score":3.176210586379625},"scan":null},{"name":"1.2.826.0.1.3680043.8.498.13336261247363655627260300715910610043","reference":{"sop_class_uid":"1.2.840.10008.5.1.4.1.1.1.2","sop_instance_uid":"1.2.826.0.1.3680043.8.498.13336261247363655627260300715910610043","series_instance_uid":"1.2.826.0.1.3680043.8.498.98910431645592041010631590052449401367"},"status":"analysed","reason":null,"topic":"density","scanner":"Synthetic Phantom generator","laterality":"R","rows":574,"columns":478,"frame_number":null,"view":{"laterality":"R","view":"MLO","rois":[{"left":348.0,"top":314.41,"width":64.0,"height":63.88},{"left":284.0,"top":314.41,"width":64.0,"height":63.88},{"left":348.0,"top":378.29,"width":64.0,"height":63.89},{"left":284.0,"top":378.29,"width":64.0,"height":63.89}],"breast":{"left":200.0,"top":0.0,"width":278.0,"height":536.0},"density":{"category":"c","probabilities":[0.0032044117946345985,0.10276495539063757,0.6036061257928864,0.29042450702184136],"score":3.1812507280419347},"raw_score":2.9284729221625865},"scan":null},{"name":"1.2.826.0.1.3680043.8.498.51669868981907849868021771225346452167","reference":{"sop_class_uid":"1.2.840.10008.5.1.4.1.1.1.2","sop_instance_uid":"1.2.826.0.1.3680043.8.498.51669868981907849868021771225346452167","series_instance_uid":"1.2.826.0.1.3680043.8.498.98910431645592041010631590052449401367"},"status":"analysed","reason":null,"topic":"density","scanner":"Synthetic Phantom generator","laterality":"L","rows":574,"columns":478,"frame_number":null,"view":{"laterality":"L","view":"MLO","rois":[{"left":60.0,"top":318.41,"width":64.0,"height":63.88},{"left":124.0,"top":318.41,"width":64.0,"height":63.88},{"left":60.0,"top":382.29,"width":64.0,"height":63.88},{"left":124.0,"top":382.29,"width":64.0,"height":63.88}],"breast":{"left":0.0,"top":0.0,"width":259.0,"height":536.0},"density":{"category":"c","probabilities":[0.002568054552217869,0.08413213843836898,0.575095139957707,0.33820466705170615],"score":3.2489364195089014},"raw_score":2.9719973520180343},"scan":null}],"density":{"density":{"category":"c","probabilities":[0.0018500567094115183,0.062118343812630705,0.520866468111893,0.4151651313660648],"score":3.349346674134611},"left":{"category":"c","probabilities":[0.0015270624193779447,0.05185332437519896,0.48416362645328836,0.46245598675213473],"score":3.4075485375381795},"right":{"category":"c","probabilities":[0.0022412152977686617,0.07424564333406547,0.5541260544219138,0.3693870869462521],"score":3.2906590130166493},"raw_score":3.0364262725833786,"borderline":null,"sides_disagree":false,"provenance":{"model":"density-831a7d5c859b","calibration":null}},"alarm":null}');
CREATE TABLE studies (
	id INTEGER NOT NULL, 
	uid TEXT NOT NULL, 
	patient_id TEXT NOT NULL, 
	issuer TEXT NOT NULL, 
	patient_name TEXT NOT NULL, 
	accession_number TEXT NOT NULL, 
	study_date DATE, 
	scanner TEXT NOT NULL, 
	received_at DATETIME NOT NULL, 
	last_received_at DATETIME NOT NULL, 
	backfilled BOOLEAN NOT NULL, 
	silent BOOLEAN NOT NULL, 
	state TEXT NOT NULL, 
	reason_code TEXT, 
	reason TEXT, 
	due_at DATETIME, 
	generation INTEGER NOT NULL, 
	attempts INTEGER NOT NULL, 
	kept_since DATETIME, 
	assessed_at DATETIME, 
	skipped_images INTEGER NOT NULL, 
	failed_images INTEGER NOT NULL, 
	category TEXT, 
	density_score DOUBLE, 
	borderline TEXT, 
	density_model TEXT, 
	density_calibration TEXT, 
	density_raw_score DOUBLE, 
	probability DOUBLE, 
	impression TEXT, 
	lesion_model TEXT, 
	lesion_calibration TEXT, 
	lesion_raw_score DOUBLE, 
	reader_category TEXT, 
	reader_impression TEXT, 
	review_outdated BOOLEAN NOT NULL, 
	PRIMARY KEY (id), 
	UNIQUE (uid)
);
INSERT INTO "studies" VALUES(1,'1.2.826.0.1.3680043.8.498.87405723026634174291408732333996985983','PHANTOM-1','','PHANTOM^Number 1','PHMG1','2026-01-05','Synthetic Phantom generator','2027-01-02 07:07:55.614958','2027-01-02 07:07:55.817863',0,0,'assessed',NULL,NULL,NULL,4,0,NULL,'2027-01-02 07:07:58.517157',0,0,'c',3.34934667413461095719e+00,NULL,'density-831a7d5c859b',NULL,3.03642627258337860496e+00,NULL,NULL,NULL,NULL,NULL,'d',NULL,0);
INSERT INTO "studies" VALUES(2,'1.2.826.0.1.3680043.8.498.40174236180311658410102193531600010766','PHANTOM-2','','PHANTOM^Number 2','PHUS2','2026-01-05','Synthetic Phantom generator','2027-01-02 07:07:55.845992','2027-01-02 07:07:55.842063',0,0,'assessed',NULL,NULL,NULL,1,0,NULL,'2027-01-02 07:07:59.105915',0,0,NULL,NULL,NULL,NULL,NULL,NULL,8.58179286503962801546e-03,'benign','lesion-1d326848c3c9',NULL,-3.50660339268012100077e+00,NULL,NULL,0);
CREATE TABLE users (
	name TEXT NOT NULL, 
	full_name TEXT NOT NULL, 
	password_hash TEXT NOT NULL, 
	may_review BOOLEAN NOT NULL, 
	created_at DATETIME NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "users" VALUES('ann','Reader^Ann','$argon2id$v=19$m=65536,t=3,p=4$lZwddncVyRANPZ1ppttrRQ$j/gNADYs015SqaTNb27JL96yQtLj+Vj+1JKoygpZM5k',1,'2027-01-02 07:08:00.644133');
CREATE INDEX ix_studies_accession_number ON studies (accession_number);
CREATE INDEX ix_studies_backfilled_due_at ON studies (backfilled, due_at);
CREATE INDEX ix_studies_kept_since ON studies (kept_since);
CREATE INDEX ix_studies_patient_id ON studies (patient_id);
CREATE INDEX ix_studies_received_at ON studies (received_at);
CREATE INDEX ix_studies_state ON studies (state);
CREATE INDEX ix_studies_study_date ON studies (study_date);
CREATE INDEX ix_audit_study_id ON audit (study_id);
CREATE INDEX ix_images_file ON images (file);
CREATE INDEX ix_images_status ON images (status);
CREATE INDEX ix_images_study_id_eligible ON images (study_id, eligible);
CREATE INDEX ix_images_study_id_sop_instance_uid ON images (study_id, sop_instance_uid);
CREATE INDEX ix_results_study_id ON results (study_id);
CREATE INDEX ix_reports_file ON reports (file);
CREATE INDEX ix_reports_result_id ON reports (result_id);
CREATE INDEX ix_deliveries_result_id ON deliveries (result_id);
CREATE INDEX ix_deliveries_state_destination_due_at ON deliveries (state, destination, due_at);
CREATE INDEX ix_deliveries_study_id ON deliveries (study_id);
CREATE INDEX ix_studies_day ON studies (coalesce(study_date, date(received_at)), id, patient_name, patient_id, accession_number);
CREATE INDEX ix_studies_scanner ON studies (scanner, study_date, id, category, density_model, density_calibration);
CREATE INDEX ix_studies_dense ON studies (coalesce(study_date, date(received_at)), id) WHERE coalesce(reader_category, category) IN ('c', 'd');
CREATE INDEX ix_studies_borderline ON studies (coalesce(study_date, date(received_at)), id) WHERE borderline IS NOT NULL;
CREATE INDEX ix_studies_suspicious ON studies (coalesce(study_date, date(received_at)), id) WHERE 'malignant' = coalesce(reader_impression, impression);
CREATE INDEX ix_studies_changed ON studies (coalesce(study_date, date(received_at)), id) WHERE review_outdated = 1;
CREATE INDEX ix_studies_skipped ON studies (coalesce(study_date, date(received_at)), id) WHERE state || '' = 'skipped';
CREATE INDEX ix_studies_failed ON studies (coalesce(study_date, date(received_at)), id) WHERE state = 'failed' OR failed_images > 0;
COMMIT;
