-- What a rule holds against its threshold.
create macro rule_value(rule, score, lead) as
    case when rule = 'combined' then score + lead else score end
